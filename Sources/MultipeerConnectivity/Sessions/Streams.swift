import Foundation
internal import Synchronization

/// The one-way streams on one link. Each has its own credit, so a reader that stops holds up nothing else.
final class Streams: Sendable {
    private struct State {
        var outgoing: [UInt32: Pipe] = [:]
        var incoming: [UInt32: Pipe] = [:]
        var lastNumber: UInt32 = 0
        var hasEnded = false
    }

    private static let maxIncoming = 256

    private let peer: MCPeerID
    private let outbox: Outbox
    private let callbacks: Callbacks
    private let state = Mutex(State())

    init(of peer: MCPeerID, outbox: Outbox, callbacks: Callbacks) {
        self.peer = peer
        self.outbox = outbox
        self.callbacks = callbacks
    }

    func start(named name: String) throws -> OutputStream {
        var start = try Frame(.streamStart, json: Opening(name: name))
        let pipe = Pipe(isInput: false)
        let number = try state.withLock { state in
            guard !state.hasEnded else { throw MCError.peerGone }
            state.lastNumber &+= 1
            state.outgoing[state.lastNumber] = pipe
            return state.lastNumber
        }
        start.number = number
        outbox.post(start)
        return PeerOutputStream(pipe) { [outbox] in
            outbox.post(Frame(kind: .streamData, number: number, payload: $0))
        } onClose: { [self] in
            guard state.withLock({ $0.outgoing.removeValue(forKey: number) }) != nil else { return }
            outbox.post(Frame(kind: .streamEnd, number: number))
        }
    }

    func handle(_ frame: Frame) throws {
        let number = frame.number
        switch frame.kind {
        case .streamStart: try accept(frame.decoded(as: Opening.self).name, number: number)
        case .streamData:
            guard state.withLock({ $0.incoming[number] })?.add(frame.payload) != false else {
                throw Link.violation
            }
        case .streamEnd: state.withLock { $0.incoming.removeValue(forKey: number) }?.end(error: nil)
        case .streamCredit: state.withLock { $0.outgoing[number] }?.grant(try frame.decoded(as: UInt32.self))
        default: state.withLock { $0.outgoing.removeValue(forKey: number) }?.end(error: nil)
        }
    }

    func end() {
        let pipes = state.withLock { state in
            defer { state = State(hasEnded: true) }
            return Array(state.outgoing.values) + state.incoming.values
        }
        for pipe in pipes { pipe.end(error: MCError.peerGone) }
    }

    private func accept(_ name: String, number: UInt32) throws {
        let pipe = Pipe(isInput: true)
        let isTaken = try state.withLock { state in
            guard state.incoming[number] == nil else { throw Link.violation }
            guard state.incoming.count < Self.maxIncoming else { return false }
            state.incoming[number] = pipe
            return true
        }
        guard isTaken else { return outbox.post(Frame(kind: .streamClosed, number: number)) }
        nonisolated(unsafe) let stream = PeerInputStream(pipe) { [outbox] count in
            if let frame = try? Frame(.streamCredit, number: number, json: count) { outbox.post(frame) }
        } onClose: { [self] in
            guard state.withLock({ $0.incoming.removeValue(forKey: number) }) != nil else { return }
            outbox.post(Frame(kind: .streamClosed, number: number))
        }
        callbacks.call(holding: Pipe.window + name.utf8.count) { [peer] in
            $0.session($1, didReceive: stream, withName: name, fromPeer: peer)
        }
    }
}
