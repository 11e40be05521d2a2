import Disk
import Model
import Runtime

/// Says which calls on the receive directory must keep their order. All others run side by side.
struct ReceiveWorkers {
    private enum Party { case listing, removing, sweeping }

    private let pool: DiskPool

    init(loop: any EventLoop) { pool = DiskPool(loop: loop) }

    var listing: DiskWorker { pool.worker(line: Party.listing, of: Party.listing) }
    var sweeping: DiskWorker { pool.worker(line: Party.sweeping, of: Party.sweeping) }

    /// A transfer that resumes must find its partial file as the last one left it.
    func partial(_ key: PartialFile.Key) -> DiskWorker { pool.worker(line: key, of: key.sender) }

    /// Some disks cannot rename without replacing, so only one file at a time gets a name in a folder.
    func naming(in sender: PeerID) -> DiskWorker { pool.worker(line: sender, of: sender) }

    func removing(_ place: ReceiveDirectory.Place) -> DiskWorker {
        pool.worker(line: place, of: Party.removing)
    }
}
