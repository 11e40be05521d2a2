import Model

/// Both ends of a session, joined in memory, by which a daemon reaches itself.
package final class Loopback {
    private static let stepBytes = 256 << 10

    /// The end on which channels are opened.
    package let near: Multiplexer
    private let far: Multiplexer

    /// `onOutput` is called when `carry` has work.
    package init(memory: MemoryAccount, now: Instant, onOutput: @escaping () -> Void) {
        // Nothing is lost on the way, so nothing is copied.
        let features = Set(Feature.allCases).subtracting([.copies])
        near = Multiplexer(id: Nonce(1), isLeader: true, features: features, memory: memory, now: now)
        far = Multiplexer(id: Nonce(1), isLeader: false, features: features, memory: memory, now: now)
        far.peerClock.heard(near.time(at: now), now: now)
        near.onOutput = onOutput
        far.onOutput = onOutput
    }

    /// Moves some frames each way, and gives `accept` the channels that they open. Returns whether any moved.
    package func carry(accept: (Channel) -> Void) -> Bool {
        var hasMoved = false
        for (source, target) in [(near, far), (far, near)] where !source.hasEnded {
            do {
                if try Self.move(from: source, to: target, accept: accept) { hasMoved = true }
            } catch {
                preconditionFailure("our own frames break the protocol: \(error)")
            }
            source.notifyChannels()
            target.notifyChannels()
        }
        return hasMoved
    }

    /// Fails every channel, at both ends.
    package func end() {
        for multiplexer in [near, far] { multiplexer.failAll(.peerUnreachable) }
        for multiplexer in [near, far] { multiplexer.notifyChannels() }
    }

    private static func move(from source: Multiplexer, to target: Multiplexer, accept: (Channel) -> Void)
        throws(ProtocolViolation) -> Bool
    {
        var bytes: [UInt8] = []
        source.write(to: &bytes, limit: stepBytes)
        var decoder = FrameDecoder()
        decoder.append(bytes)
        while let frame = try decoder.next() {
            if case .numbered(let numbered) = frame { try target.receive(numbered).map(accept) }
            if case .ack(let count) = frame { try target.acknowledge(count) }
        }
        return !bytes.isEmpty
    }
}
