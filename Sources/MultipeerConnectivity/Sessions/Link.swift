import Foundation
internal import PeerClient
internal import Synchronization

/// A session's connection to one peer.
final class Link: Sendable {
    static let maxMessageBytes = 256 << 20
    static var violation: MCError { MCError(.unknown, "the peer does not keep to the protocol") }

    /// A guest's message may be no larger, so larger unreliable data goes reliably.
    private static let maxUnreliableBytes = 64 << 10
    private static let maxUnreliableInFlight = 1024
    /// After our last frame, the peer has this long to read what is left and to close.
    private static let closingTime = Duration.seconds(60)

    let peer: MCPeerID
    /// Of the peer's session.
    let address: String
    let resources: Resources
    let streams: Streams

    private let topic: String
    private let ownTopic: String
    private let callbacks: Callbacks
    private let outbox = Outbox()
    private let unreliableInFlight = Atomic(0)
    private let hasFinished = Flag()

    init(to peer: MCPeerID, hello: Hello, ownTopic: String, callbacks: Callbacks) {
        self.peer = peer
        self.ownTopic = ownTopic
        self.callbacks = callbacks
        address = hello.door.address
        topic = "\(address)/\(hello.inbox)"
        resources = Resources(of: peer, outbox: outbox, callbacks: callbacks)
        streams = Streams(of: peer, outbox: outbox, callbacks: callbacks)
    }

    func post(_ frame: Frame) { outbox.post(frame) }

    func send(_ data: Data, mode: MCSessionSendDataMode) {
        guard mode == .unreliable, data.count <= Self.maxUnreliableBytes, let host = peer.host else {
            return outbox.post(message: data)
        }
        let isDropped = unreliableInFlight.add(1, ordering: .relaxed).newValue > Self.maxUnreliableInFlight
        Task {
            if !isDropped {
                _ = try? await Daemon.client.send(
                    data, to: host, topic: topic, delivery: .unreliable, timeout: .seconds(3))
            }
            unreliableInFlight.subtract(1, ordering: .relaxed)
        }
    }

    func takes(_ message: PeerMessage) -> Bool { message.topic == ownTopic && message.sender.id == peer.host }

    func receive(unreliable data: Data) { if !callbacks.isBehind { deliver(data) } }

    func introduce(_ other: Link, secret: String) {
        guard let host = other.peer.host,
            let frame = try? Frame(
                .introduction,
                json: Introduction(
                    card: other.peer.card, host: host, door: Door(address: other.address, secret: secret)))
        else { return }
        post(frame)
    }

    /// What is queued is still sent, and nothing more is delivered.
    func finish() {
        hasFinished.raise()
        outbox.finish()
        resources.end()
        streams.end()
    }

    func start(
        _ reader: FrameReader, onIntroduction: @escaping @Sendable (Introduction) -> Void,
        onEnd: @escaping @Sendable () -> Void
    ) {
        let stream = reader.stream
        let writing = Task { await write(to: stream) }
        let deadline = Task {
            await writing.value
            try await Task.sleep(for: Self.closingTime)
            await stream.abort()
        }
        Task {
            defer { deadline.cancel() }
            do { try await read(reader, onIntroduction: onIntroduction) } catch { await stream.abort() }
            finish()
            onEnd()
            await writing.value
            try? await stream.finish()
        }
    }

    private func deliver(_ data: Data) {
        callbacks.call(holding: data.count) { [peer] in $0.session($1, didReceive: data, fromPeer: peer) }
    }

    private func read(_ reader: FrameReader, onIntroduction: (Introduction) -> Void) async throws {
        var reader = reader
        var message = Data()
        while let frame = try await reader.next() {
            // Other frames are read on, since the delegate may be waiting for one.
            if [.messageEnd, .resourceStart, .streamStart].contains(frame.kind) { await callbacks.catchUp() }
            if !hasFinished.isRaised { try handle(frame, message: &message, onIntroduction: onIntroduction) }
        }
    }

    private func handle(_ frame: Frame, message: inout Data, onIntroduction: (Introduction) -> Void) throws {
        guard !outbox.isFlooded else { throw Self.violation }
        switch frame.kind {
        case .hello, .ready: throw Self.violation
        case .introduction: onIntroduction(try frame.decoded(as: Introduction.self))
        case .messagePart, .messageEnd:
            guard message.count + frame.payload.count <= Self.maxMessageBytes else {
                throw Self.violation
            }
            message.append(frame.payload)
            if frame.kind == .messageEnd {
                deliver(message)
                message = Data()
            }
        case .resourceStart, .resourceData, .resourceEnd, .resourceWithdrawn, .resourceReceived,
            .resourceRefused:
            try resources.handle(frame)
        case .streamStart, .streamData, .streamEnd, .streamCredit, .streamClosed:
            try streams.handle(frame)
        }
    }

    /// After a failure it goes on through the items, so that nobody is left waiting.
    private func write(to stream: PeerStream) async {
        for await item in outbox.items {
            switch item {
            case .frame(let frame, let done):
                try? await stream.write(frame.encoded)
                done?()
            case .message(var rest):
                repeat {
                    let part = rest.prefix(Frame.maxPayloadBytes)
                    rest = rest.dropFirst(part.count)
                    guard
                        (try? await stream.write(
                            Frame(kind: rest.isEmpty ? .messageEnd : .messagePart, payload: part).encoded))
                            != nil
                    else { break }
                } while !rest.isEmpty
            }
        }
        try? await stream.finishWriting()
    }
}
