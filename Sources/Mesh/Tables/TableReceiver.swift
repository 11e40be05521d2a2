import Model
import Runtime
import Session

/// Reads what a peer's `TableSender` writes, at the rate that the peer is allowed.
package final class TableReceiver {
    private let channel: Channel
    private let peer: Peer
    private let take: ([TableUpdate]) -> Void
    private lazy var timer = Timer(on: peer.runtime.loop) { [weak self] in self?.read() }

    /// Returns nil, and closes the channel, if `earlier` reads a newer one. Otherwise it closes `earlier`.
    package init?(
        _ channel: Channel, from peer: Peer, replacing earlier: TableReceiver?,
        take: @escaping ([TableUpdate]) -> Void
    ) {
        guard earlier?.channel.follows(channel) != true else {
            channel.abort(.cancelled)
            return nil
        }
        earlier?.close()
        self.channel = channel
        self.peer = peer
        self.take = take
        channel.onChange = { [weak self] in self?.read() }
    }

    package var isOpen: Bool { channel.failure == nil }

    /// If the session goes on, the peer then tells its table anew.
    package func close() { channel.abort(.cancelled) }

    private func read() {
        let now = peer.runtime.now
        var rest = channel.incoming
        var updates: [TableUpdate] = []
        var awaitedBytes = 0
        do {
            while isOpen, let count = try TableUpdate.byteCount(of: rest) {
                guard count <= rest.count else {
                    awaitedBytes = count
                    break
                }
                guard peer.readyAt <= now else {
                    timer.fire(at: peer.readyAt + .milliseconds(20))
                    break
                }
                peer.spend(count)
                if let update = TableUpdate(rest.prefix(count)) { updates.append(update) }
                rest = rest.dropFirst(count)
            }
        } catch {
            peer.log(.debug, "dropped a channel of \(peer.label): \(error)")
            return channel.abort(.protocolError)
        }
        let consumed = channel.incoming.count - rest.count
        rest = []
        if consumed > 0 { channel.consume(consumed) }
        channel.reserve(awaitedBytes)
        if !updates.isEmpty { take(updates) }
    }
}
