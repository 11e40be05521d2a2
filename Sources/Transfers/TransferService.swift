import Disk
import Linux
import Mesh
import Model
import Runtime
import Session
import Store

package final class TransferService: Service {
    package let channelKinds = [Channel.Kind.file]
    package let list: TransferList
    package let sender: FileSender
    package let queue: FileQueue
    package let received: ReceivedFiles

    private let roster: Roster
    private let uploads: Uploads
    private let downloads: Downloads

    package init(
        stateDirectory: String, runtime: Runtime, storage: Storage, clock: QueueClock, roster: Roster,
        addressing: Addressing, inbox: any ArrivalInbox
    ) throws(StoreError) {
        self.roster = roster
        let workers = ReceiveWorkers(loop: runtime.loop)
        list = TransferList(loop: runtime.loop)
        received = ReceivedFiles(
            path: Files.absolute(runtime.settings.receiveDirectory ?? stateDirectory + "/received"),
            drive: DriveRecord(path: Files.absolute(stateDirectory + "/receive-drive")), runtime: runtime,
            storage: storage, inbox: inbox, workers: workers)
        let arrivals = try Arrivals(
            directory: received.directory, runtime: runtime, storage: storage, inbox: inbox, workers: workers)
        downloads = Downloads(
            received: received, arrivals: arrivals, runtime: runtime, roster: roster, list: list,
            workers: workers)
        let spooler = Spooler(Spool(path: stateDirectory + "/spool"), runtime: runtime)
        uploads = Uploads(loop: runtime.loop)
        queue = try FileQueue(
            runtime: runtime, storage: storage, clock: clock, roster: roster, spooler: spooler,
            uploads: uploads,
            list: list)
        sender = FileSender(
            loop: runtime.loop, addressing: addressing, spooler: spooler, uploads: uploads, queue: queue,
            list: list)
    }

    package func accept(_ channel: Channel, from peer: Peer) { downloads.accept(channel, from: peer) }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .linkActivated:
            uploads.tell(.linkActivated, about: peer)
            queue.linkActivated(peer)
        case .linkLost: uploads.tell(.linkLost, about: peer)
        case .trustChanged: downloads.review(peer)
        default: break
        }
    }

    package func handle(_ event: LifecycleEvent) {
        if case .settingsChanged = event { received.setPrivate(roster.policy.namesLocalUsers) }
        if case .policyChanged = event { queue.policyChanged() }
        // This comes after the goodbyes, so that peers see a restart, which they can resume
        // from, and no failure.
        if case .stopped = event { for transfer in list.active { transfer.stop(.stopping) } }
    }
}
