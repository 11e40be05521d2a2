import Model
import Runtime
import Security
import Session

/// What a link reports to whoever holds it.
package protocol LinkDelegate: AnyObject {
    /// The carrier has connected. Only for a link that we dialled.
    func linkConnected(_ link: Link)
    /// TLS has proved the other side's key.
    func link(_ link: Link, proved peer: PeerID)
    func link(_ link: Link, received frame: Frame)
    /// Bytes have come, whole frames or not. Those frames have been reported.
    func linkHeardBytes(_ link: Link)
    /// The frames of one read have all been reported, or those of one write all taken.
    func linkIsIdle(_ link: Link)
    /// The link is closed.
    func link(_ link: Link, failed failure: LinkFailure)
    /// Frames to send, asked for when the carrier has room.
    func output(for link: Link, limit: Int) -> [UInt8]
}

extension LinkDelegate {
    package func linkConnected(_ link: Link) {}
    package func link(_ link: Link, proved peer: PeerID) {}
    package func linkHeardBytes(_ link: Link) {}
    package func linkIsIdle(_ link: Link) {}
    package func output(for link: Link, limit: Int) -> [UInt8] { [] }
}

/// Frames, over TLS, over a carrier.
package final class Link {
    private static let writesPerTurn = 8
    /// Over TCP this is 8 MiB. What a larger receive buffer holds beyond that is lost with the link.
    private static let readsAfterFailedSend = 32

    /// Unique while the process runs, and rising.
    package let id: LinkID
    package let remote: LinkAddress
    package let local: Endpoint?
    /// The index of the interface that had `local` when the link was made.
    package let interface: Int?
    package let isOutgoing: Bool
    /// Who we were when the link was made.
    package let ownID: PeerID
    /// Set once TLS has proved the other side's key.
    package private(set) var binding: LinkBinding?
    /// How many bytes it has made for its carrier, taken yet or not.
    package private(set) var outputBytes: Int64 = 0
    package weak var delegate: (any LinkDelegate)?

    let localPeer: LocalPeer
    var runtime: Runtime { localPeer.runtime }

    private var carrier: (any Carrier)?
    private var tls: TLSStream?
    private var decoder = FrameDecoder()
    private var unsent = ByteQueue()
    private var hasFailedToSend = false
    private var lastTraffic = Instant.zero
    private lazy var beats = Timer(on: runtime.loop) { [weak self] in self?.beatIfIdle() }
    private lazy var flushTask = CoalescedTask(loop: runtime.loop) { [weak self] in self?.flushNow() }

    convenience init(dialling address: LinkAddress, from localPeer: LocalPeer) throws {
        self.init(try localPeer.dial(address), remote: address, isOutgoing: true, localPeer: localPeer)
    }

    convenience init(accepted carrier: any Carrier, from remote: LinkAddress, by localPeer: LocalPeer) throws
    {
        self.init(carrier, remote: remote, isOutgoing: false, localPeer: localPeer)
        tls = try TLSStream(context: localPeer.tls, isClient: false)
    }

    private init(_ carrier: any Carrier, remote: LinkAddress, isOutgoing: Bool, localPeer: LocalPeer) {
        self.carrier = carrier
        self.remote = remote
        self.isOutgoing = isOutgoing
        self.localPeer = localPeer
        id = localPeer.nextLinkID()
        local = carrier.local
        ownID = localPeer.id
        interface = local.flatMap(localPeer.interfaces.owner)?.index
        carrier.onReady = { [weak self] hasInput in self?.attempt { try self?.handle(hasInput: hasInput) } }
        carrier.onFailure = { [weak self] in self?.fail($0) }
    }

    var peer: PeerID? { tls?.peer }

    package var progress: LinkProgress? { carrier?.progress }

    /// The delegate has new output.
    package func wake() { flushTask.schedule() }

    /// Sends what the carrier has room for, without waiting for the end of the event.
    package func flushNow() { attempt(flush) }

    /// Goes ahead of the delegate's output.
    package func send(_ frame: Frame) { send(encoded: frame.encoded) }

    /// Gives the carrier a full-sized packet to send, if it is in doubt whether those arrive.
    /// Only after the hellos.
    package func startTrial() {
        if let bytes = carrier?.trialBytes { send(encoded: Frame.padding(bytes: bytes)) }
    }

    /// Call after the hellos, if both have the feature. Keepalives take two packets each way, since a kernel
    /// does not count the other's as a sign of life. A beat from the dialler takes one each way.
    package func startBeats() { if isOutgoing { beatIfIdle() } }

    /// With a reason, the peer is told it. Without, whatever is unsent is thrown away.
    package func close(reason: PeerError.Name? = nil) {
        guard let carrier = carrier.take() else { return }
        delegate = nil
        guard let reason, let tls, tls.peer != nil, (try? tls.send(Frame.close(reason).encoded)) != nil else {
            return carrier.close(lastBytes: nil)
        }
        tls.end()
        unsent.append(tls.takeOutput())
        carrier.close(lastBytes: unsent)
    }

    package func yieldToDatagrams() { carrier?.yieldToDatagrams() }

    package func retune() {
        carrier?.retune()
        if beats.deadline != nil { beatIfIdle() }
    }

    private func beatIfIdle() {
        guard let interval = carrier?.beatInterval else { return }
        carrier?.expectBeats(every: interval)
        if runtime.now >= lastTraffic + interval {
            if unsent.isEmpty { send(.beat(intervalMilliseconds: UInt64(interval / .milliseconds(1)))) }
            lastTraffic = runtime.now
        }
        beats.fire(at: lastTraffic + interval)
    }

    private func send(encoded frame: [UInt8]) {
        // A failure shows in the flush.
        try? tls?.send(frame)
        wake()
    }

    private func handle(hasInput: Bool) throws {
        guard let carrier else { return }
        if let tls {
            if hasInput { try read(from: carrier, through: tls) }
        } else {
            try carrier.checkConnected()
            tls = try TLSStream(context: localPeer.tls, isClient: true)
            delegate?.linkConnected(self)
        }
        wake()
    }

    /// Returns whether there was anything to read.
    @discardableResult
    private func read(from carrier: any Carrier, through tls: TLSStream) throws -> Bool {
        guard let ciphertext = try carrier.read() else { return false }
        // A relayed link's bytes are counted on the link that carries them.
        if remote.kind != .relay { localPeer.bytesReceived += Int64(ciphertext.count) }
        decoder.append(try tls.receive(ciphertext))
        if binding == nil, let peer = tls.peer {
            binding = try tls.binding(own: localPeer.id)
            delegate?.link(self, proved: peer)
        }
        lastTraffic = runtime.now
        // Whoever hears bytes for long answers with a ping, which would undo what beats save.
        var hasOtherFrames = false
        var beatInterval: Duration?
        while self.carrier != nil, let frame = try decoder.next() {
            if case .beat(let interval) = frame {
                beatInterval = .milliseconds(UInt32(clamping: interval))
            } else {
                hasOtherFrames = true
                delegate?.link(self, received: frame)
            }
        }
        // Only the last counts, since each change takes several system calls.
        if let beatInterval { self.carrier?.expectBeats(every: beatInterval) }
        if !ciphertext.isEmpty, hasOtherFrames || beatInterval == nil { delegate?.linkHeardBytes(self) }
        delegate?.linkIsIdle(self)
        if ciphertext.isEmpty || tls.hasEnded { throw LinkFailure.closed }
        return true
    }

    private func flush() throws {
        guard let tls, !hasFailedToSend else { return }
        for _ in 0..<Self.writesPerTurn {
            guard let carrier else { return }
            if unsent.isEmpty {
                try tls.send(delegate?.output(for: self, limit: carrier.writeBytes) ?? [])
                unsent.append(tls.takeOutput())
                outputBytes += Int64(unsent.count)
                guard !unsent.isEmpty else { return carrier.awaitRoom(false) }
            }
            let count: Int
            do {
                count = try carrier.send(unsent.bytes)
            } catch {
                return failAfterReading(LinkFailure(error))
            }
            unsent.consume(count)
            lastTraffic = runtime.now
            if remote.kind != .relay { localPeer.bytesSent += Int64(count) }
            delegate?.linkIsIdle(self)
            if !unsent.isEmpty { break }
        }
        carrier?.awaitRoom(true)
    }

    /// A send can fail while what the peer said before it closed, such as its goodbye, is still unread.
    /// Reading that waits for the end of the event, since the send may have come from inside a read.
    private func failAfterReading(_ failure: LinkFailure) {
        hasFailedToSend = true
        runtime.loop.afterThisEvent { [self] in
            for _ in 0..<Self.readsAfterFailedSend {
                guard let carrier, let tls, (try? read(from: carrier, through: tls)) == true else { break }
            }
            if carrier != nil { fail(failure) }
        }
    }

    private func attempt(_ work: () throws -> Void) {
        do {
            try work()
        } catch {
            fail(LinkFailure(error))
        }
    }

    private func fail(_ failure: LinkFailure) {
        let delegate = delegate
        switch failure {
        case .violation: close(reason: .protocolError)
        case .security:
            // The alert, so that the other side can say what was wrong.
            if let alert = tls?.takeOutput() { _ = try? carrier?.send(alert[...]) }
            carrier.take()?.close(lastBytes: ByteQueue())
            self.delegate = nil
        default: close()
        }
        delegate?.link(self, failed: failure)
    }
}
