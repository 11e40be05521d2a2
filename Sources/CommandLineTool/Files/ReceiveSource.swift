import ControlClient
import ControlProtocol
import Model

/// The daemon's receive directory, over one connection.
struct ReceiveSource {
    let daemon: PeerID
    let client: Client
    private let patience: Duration

    init(_ client: Client, in context: Context) throws(CallFailure) {
        self.client = client
        patience = context.patience
        daemon = try client.call("daemon.status", patience: patience).member("id")
    }

    /// Oldest first. They are not `areAll` if the daemon can list only its first page.
    func list(matching filters: JSONObject) throws(CallFailure) -> (files: [ListedFile], areAll: Bool) {
        var page = try self.page(filters)
        var files = page.files
        while let next = page.next {
            page = try self.page(filters.appending(["after": next]))
            files += page.files
        }
        return (files.sorted { $0.seq ?? 0 < $1.seq ?? 0 }, !page.hasMore)
    }

    func file(named name: FileName, from sender: PeerID) throws(CallFailure) -> ListedFile? {
        try page(Self.params(naming: name, from: sender)).files.first
    }

    /// False if it has gone, even if a later file has its name.
    func holds(_ file: ListedFile) throws(CallFailure) -> Bool {
        guard file.topic != nil else { return true }
        return try self.file(named: file.name, from: file.sender).map { $0.seq == file.seq } ?? false
    }

    /// It is no error if it has gone already.
    func remove(_ file: ListedFile) throws(CallFailure) {
        let params = Self.params(naming: file.name, from: file.sender).appending(["seq": file.seq])
        do { _ = try client.call("file.remove", params.withoutNulls, patience: nil) } catch {
            guard error.error.name == .notFound else { throw error }
        }
    }

    private func page(_ params: JSONObject) throws(CallFailure) -> ListedFile.Page {
        try ListedFile.Page(client.call("file.list", params.withoutNulls, patience: patience))
    }

    private static func params(naming name: FileName, from sender: PeerID) -> JSONObject {
        var params: JSONObject = ["from": sender]
        params.appendBytes(name.bytes, as: "name")
        return params
    }
}
