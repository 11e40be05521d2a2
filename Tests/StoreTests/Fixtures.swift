import Foundation
import Model
import Store
import Testing

/// A database in a directory of its own, which goes when this does.
final class Scratch {
    /// Room for 7 trusted messages of `Scratch.body`, and for 1 of a guest.
    static let limit = 8000
    static let body = [UInt8](repeating: 0, count: 1000 - Inbox.overheadBytes)

    let file: URL
    private(set) var store: Store

    init() throws {
        let directory = FileManager.default.temporaryDirectory.appending(path: "peerd-test-\(UUID())")
        try FileManager.default.createDirectory(at: directory, withIntermediateDirectories: false)
        file = directory.appending(path: "peerd.db")
        store = try Store(path: file.path)
    }

    deinit {
        store.close()
        try? FileManager.default.removeItem(at: file.deletingLastPathComponent())
    }

    func reopen() throws(StoreError) {
        store.close()
        store = try Store(path: file.path)
    }

    @discardableResult
    func commit(_ records: [MessageRecord], from sender: Sender, limit: Int = limit) throws -> Inbox.Commit {
        try store.inbox.commit(
            [Inbox.Batch(sender: sender, records: records)], limit: limit,
            time: Timestamp(unixMilliseconds: 5))
    }

    func page(after: Int = 0, filter: MessageFilter = .init(), limit: Int = 100, maxBytes: Int = .max) throws
        -> InboxPage
    {
        try store.inbox.page(after: after, filter: filter, limit: limit, maxBytes: maxBytes)
    }
}

func sender(_ number: UInt8, isTrusted: Bool = true) throws -> Sender {
    let id = try #require(PeerID(bytes: Array(repeating: number, count: PeerID.byteCount)))
    return Sender(id: id, name: "peer'; --\(number)", isTrusted: isTrusted)
}

func records(
    _ orders: ClosedRange<UInt64>, run: UInt64 = 1, topic: Topic = .none, body: [UInt8] = Scratch.body
)
    -> [MessageRecord]
{
    orders.map {
        MessageRecord(
            Message(id: MessageID(run: Nonce(run), counter: $0), topic: topic, body: body), order: $0)
    }
}
