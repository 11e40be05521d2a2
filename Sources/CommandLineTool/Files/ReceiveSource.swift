import ControlClient
import ControlProtocol
import Linux
import Model

/// The daemon's receive directory, over one connection.
struct ReceiveSource {
    let daemon: PeerID
    let client: Client

    init(_ client: Client) throws(CallFailure) {
        self.client = client
        daemon = try client.call(Methods.daemonID).value.id
    }

    /// Oldest first. They are not `areAll` if the daemon can list only its first page.
    func list(matching filters: FileListParameters = .init()) throws(CallFailure) -> (
        files: [ListedFile], areAll: Bool
    ) {
        var paging = FilePaging()
        var files: [ListedFile] = []
        while true {
            let page: FilesReply
            do { page = try client.call(Methods.fileList, filters) { $0.after = paging.after }.value } catch {
                guard error.error.name == .invalidParams, paging.startAgain() else { throw error }
                files = []
                continue
            }
            files += try page.files.map(ListedFile.init)
            try paging.advance(past: page)
            if paging.after == nil { return (files.sorted { $0.seq ?? 0 < $1.seq ?? 0 }, !page.hasMore) }
        }
    }

    /// As `list`, but with every file that is older than one which it has. Of two that arrive during a listing,
    /// that may show only the later, so the first listing only tells how far the second is complete.
    func listWithoutGaps(matching filters: FileListParameters) throws(CallFailure) -> (
        files: [ListedFile], areAll: Bool
    ) {
        let first = try list(matching: filters)
        guard let newest = first.files.last?.seq else { return first }
        let (files, areAll) = try list(matching: filters)
        return (files.filter { $0.seq ?? 0 <= newest }, areAll)
    }

    func file(named name: FileName, from sender: PeerID) throws(CallFailure) -> ListedFile? {
        let page = try client.call(Methods.fileList) {
            $0.from = sender.description
            $0.name = name.bytes
        }
        return try page.value.files.first.map(ListedFile.init)
    }

    /// False if it has gone, even if a later file has its name.
    func holds(_ file: ListedFile) throws(CallFailure) -> Bool {
        // A daemon that lists no topics takes no filters either.
        guard file.topic != nil else { return true }
        return try self.file(named: file.name, from: file.from).map { $0.seq == file.seq } ?? false
    }

    /// For a file whose path is closed to us, as it is while rules keep users apart. Nil if it has gone.
    func open(_ file: ListedFile) throws -> FileDescriptor? {
        let (ours, theirs) = try UnixSocket.pair()
        let call = Call(Methods.fileOpen) {
            $0.file.from = file.from.description
            $0.file.name = file.name.bytes
            $0.file.seq = file.seq
        }
        do { try client.call(call, passing: theirs, timeout: nil) } catch {
            guard error.error.name == .notFound else { throw error }
            return nil
        }
        guard let descriptor = try ours.receive(upTo: 1)?.descriptors.first else {
            throw CallFailure.unreadable("no descriptor came")
        }
        return descriptor
    }

    /// It is no error if it has gone already.
    func remove(_ file: ListedFile) throws(CallFailure) {
        let call = Call(Methods.fileRemove) {
            $0.from = file.from.description
            $0.name = file.name.bytes
            $0.seq = file.seq
        }
        do { try client.call(call, timeout: nil) } catch {
            guard error.error.name == .notFound else { throw error }
        }
    }
}
