import Linux
import Mesh
import Model
import Runtime
import Session

/// Starts sends of files, and gives them their IDs.
package final class FileSender {
    package static let maxUploads = 4096

    let addressing: Addressing
    let spooler: Spooler
    let uploads: Uploads
    let queue: FileQueue
    let list: TransferList

    private let sources: DiskPool
    private let run: Nonce
    private var lastCounter: UInt64 = 0

    init(
        loop: any EventLoop, addressing: Addressing, spooler: Spooler, uploads: Uploads, queue: FileQueue,
        list: TransferList
    ) {
        self.addressing = addressing
        self.spooler = spooler
        self.uploads = uploads
        self.queue = queue
        self.list = list
        sources = DiskPool(loop: loop)
        run = spooler.run
    }

    package var isFull: Bool { uploads.count >= Self.maxUploads }

    package func nextID() -> MessageID {
        lastCounter += 1
        return MessageID(run: run, counter: lastCounter)
    }

    /// A retry keeps its ID, by which a recipient knows what it already has. It must be of a
    /// send that has ended.
    package func canRetry(_ id: MessageID) -> Bool {
        id.run == run && id.counter <= lastCounter && list.active(withID: id.description).isEmpty
    }

    /// Takes over a regular file, on whose `device` any call may hang. The files of one `series` take turns
    /// on the disks, so small ones keep their order.
    package func open(
        _ file: FileDescriptor, on device: UInt64, in series: MessageID,
        completion: @escaping (Result<FileSource, TransferFailure>) -> Void
    ) {
        let worker = sources.worker(line: [device, series.counter], of: device)
        FileSource.open(WorkerOwned(file, on: worker), completion: completion)
    }
}
