import Model

@testable import Session

/// Reads and writes each kind of channel with the code that the daemon uses for it.
final class ChannelUsers {
    private static let exchangeBytes = 1000

    private let sender: MessageSender
    private let memory: MemoryAccount
    private var now = Instant.zero
    /// How often each message that we sent has been reported on.
    private var reports: [Int] = []
    private var channels: [Channel] = []
    private var receivers: [MessageReceiver] = []

    init(lane: Int?, memory: MemoryAccount) {
        sender = MessageSender(kind: .storedMessages, laneNumber: lane)
        self.memory = memory
    }

    func use(_ multiplexer: Multiplexer) { sender.use(multiplexer) }

    func timerFired(now: Instant) {
        self.now = now
        sender.timerFired(now: now)
    }

    func send(bytes: Int, isChained: Bool, now: Instant) {
        let first = reports.count
        reports += [0, 0]
        let records = [bytes, 1].enumerated().map { WireSample.record(UInt64(first + $0 + 1), bytes: $1) }
        sender.send(records, deadline: now + .seconds(30), isChained: isChained) {
            [unowned self] indices, _ in
            for index in indices { reports[first + index] += 1 }
        }
    }

    func open(isFile: Bool, on multiplexer: Multiplexer) {
        let channel = multiplexer.open(isFile ? .file : .request)
        channels.append(channel)
        guard isFile else {
            Exchange.write(SharedBytes([1], claim: MemoryClaim(on: memory)), to: channel)
            return readExchange(from: channel)
        }
        channel.onChange = { [unowned channel] in
            while let reply = FileReply.take(from: channel) {
                if case .refused(_, let cause) = reply { checkPrintable(cause) }
                guard case .start(let offset) = reply else { continue }
                check(offset >= 0, "an offset is not negative")
                channel.writeChunk([1, 2, 3])
                channel.endChunks()
            }
        }
    }

    func accept(_ channel: Channel) {
        channels.append(channel)
        switch channel.kind {
        case .storedMessages, .liveMessages, .unreliableMessages: readMessages(from: channel)
        case .request:
            guard (try? Exchange.parse(header: channel.header)) != nil else {
                return channel.abort(.protocolError)
            }
            readExchange(from: channel)
        case .file:
            guard (try? FileOffer(header: channel.header)) != nil else {
                return channel.abort(.protocolError)
            }
            FileReply.start(at: 0).write(to: channel)
            readChunks(from: channel)
        // A stream's reader never reads, which leaves only the credit to bound it.
        default: break
        }
    }

    func checkBounds() {
        check(channels.count { !$0.isFinished } <= 2048, "channels are bounded")
        for channel in channels {
            check(
                channel.incoming.count <= max(channel.claim.bytes, Channel.initialCredit),
                "what a channel holds is counted")
            check(channel.claim.bytes <= Limits.messageBytes + (2 << 20), "a window is bounded")
            check(channel.kind != .stream || channel.incoming.count <= Channel.initialCredit, "credit holds")
        }
    }

    /// Call once the session has ended.
    func finish() {
        sender.failAll(.stopping)
        check(reports.allSatisfy { $0 == 1 }, "each message is reported on once")
        check(channels.allSatisfy { $0.isFinished || $0.failure != nil }, "no channel outlives its session")
    }

    private func readMessages(from channel: Channel) {
        let (index, isAlike, isTrusted) = (receivers.count, channel.kind == .liveMessages, channel.id < 100)
        let receiver = MessageReceiver(channel: channel, lane: try? Lane(header: channel.header)) {
            [unowned self] in
            let receiver = receivers[index]
            while true {
                let records = receiver.nextBatch(
                    within: isTrusted ? .trusted : .guest, maxBytes: isAlike ? 4096 : 0, now: now)
                guard let first = records.first else { return }
                let isRefused = first.message.body.isEmpty
                receiver.settle(accepted: isRefused ? 0 : records.count, refusal: isRefused ? .peerFull : nil)
            }
        }
        receivers.append(receiver)
    }

    private func readExchange(from channel: Channel) {
        channel.onChange = { [unowned channel] in
            do throws(PeerError) {
                guard let part = try Exchange.read(from: channel, limit: Self.exchangeBytes) else { return }
                check(part.body.count <= Self.exchangeBytes, "a request keeps to its limit")
                Exchange.write(
                    SharedBytes(part.body, claim: MemoryClaim(on: channel.claim.account)), to: channel)
                channel.onChange = nil
            } catch {
                channel.abort(error.name)
            }
        }
    }

    private func readChunks(from channel: Channel) {
        var reader = ChunkReader()
        channel.onChange = { [unowned channel] in
            while case let count = reader.peek(channel).count, count > 0 {
                reader.consume(count, from: channel)
            }
            guard reader.isAtEnd else { return }
            FileReply.done.write(to: channel)
            channel.end()
        }
    }
}
