import Mesh
import Model
import Runtime
import Session
import Store

package final class MessageService: Service, DatagramUser {
    package let channelKinds: [Channel.Kind] = [.storedMessages, .liveMessages, .unreliableMessages]
    package let sending: SendService
    package let outbox: OutboxService
    package let inbox: InboxService
    package let cursors: CursorService
    package let live: LiveService

    private let lanes: Lanes

    package init(
        runtime: Runtime, storage: Storage, clock: QueueClock, roster: Roster, addressing: Addressing,
        datagrams: Datagrams
    ) throws(StoreError) {
        lanes = Lanes(runtime: runtime)
        outbox = try OutboxService(
            runtime: runtime, storage: storage, clock: clock, roster: roster, lanes: lanes)
        sending = SendService(
            runtime: runtime, addressing: addressing, lanes: lanes, outbox: outbox, datagrams: datagrams)
        inbox = try InboxService(runtime: runtime, storage: storage)
        cursors = try CursorService(runtime: runtime, storage: storage, inbox: inbox)
        live = LiveService(loop: runtime.loop)
        datagrams.user = self
    }

    /// Messages taken from peers since the daemon started.
    package var receivedCount: Int { inbox.receivedCount + live.receivedCount }

    /// It is not kept alive by this.
    package func hand(to readers: any MessageReaders) {
        inbox.readers = readers
        live.readers = readers
    }

    package func accept(_ channel: Channel, from peer: Peer) {
        guard channel.kind != .storedMessages else { return inbox.accept(channel, from: peer) }
        live.accept(channel, from: peer, delivery: channel.kind == .liveMessages ? .live : .unreliable)
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated:
            lanes.linkActivated(peer)
            outbox.linkActivated(peer)
        case .sessionEnded:
            outbox.sessionEnded(with: peer)
            lanes.dropIdle(of: peer)
            inbox.sessionEnded(with: peer)
            live.sessionEnded(with: peer)
        case .removed: lanes.dropAll(of: peer)
        default: break
        }
    }

    package func handle(_ event: LifecycleEvent) {
        switch event {
        case .settingsChanged: inbox.trim()
        case .stopping: lanes.stop()
        case .policyChanged: outbox.policyChanged()
        case .identityChanged, .stopped: break
        }
    }

    package func receive(unreliable message: Message, from peer: Peer) {
        live.receive(unreliable: message, from: peer)
    }

    package func sendOnLink(_ message: Message, to peer: Peer, expiry: Instant?) {
        lanes.send(unreliable: message, to: peer, expiry: expiry)
    }
}
