import Links
import Model
import Runtime
import Session

/// One end of a relayed link: a channel in the session with the nearest relay.
final class ChannelCarrier: Carrier {
    var onReady: ((Bool) -> Void)?
    var onFailure: ((LinkFailure) -> Void)?
    let writeBytes = 32 << 10
    let neighbour: Peer

    private var channel: Channel?
    private var isSevered = false
    private lazy var task = CoalescedTask(loop: neighbour.runtime.loop) { [weak self] in
        if let self, channel != nil { onReady?(true) }
    }

    init(_ channel: Channel, neighbour: Peer) {
        self.channel = channel
        self.neighbour = neighbour
        channel.prepareForRelaying { [weak self] in self?.task.schedule() }
        task.schedule()
    }

    deinit { channel?.abort(.cancelled) }

    /// The neighbour can carry it no longer. What has arrived is still read.
    func sever() {
        isSevered = true
        task.schedule()
    }

    /// A refusal comes later, as a failure.
    func checkConnected() {}

    func read() throws -> [UInt8]? {
        guard let channel else { return nil }
        guard channel.incoming.isEmpty else {
            if isSevered || channel.failure != nil || channel.hasPeerEnded { task.schedule() }
            defer { channel.consume(channel.incoming.count) }
            return Array(channel.incoming)
        }
        if let failure = channel.failure ?? (isSevered ? .peerUnreachable : nil) {
            throw LinkFailure.notRelayed(failure)
        }
        return channel.hasPeerEnded ? [] : nil
    }

    func send(_ bytes: ArraySlice<UInt8>) -> Int {
        let taken = bytes.prefix(channel?.room ?? 0)
        channel?.write(taken)
        return taken.count
    }

    /// The channel reports every frame that leaves it and all credit that comes, so this
    /// has nothing to arrange.
    func awaitRoom(_ isWanted: Bool) {}

    func close(lastBytes: ByteQueue?) {
        guard let channel = channel.take() else { return }
        guard let lastBytes, channel.failure == nil else { return channel.abort(.cancelled) }
        channel.write(lastBytes.bytes)
        channel.endGently(on: neighbour.runtime.loop)
    }
}
