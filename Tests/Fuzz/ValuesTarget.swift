import Model
import Replication
import Session

/// The same bytes as a channel of lasting values, as one record, and as the updates of a table.
enum ValuesTarget: FuzzTarget {
    static let name = "values"
    static var words: [[UInt8]] { (String.awkward + ["*", "/*/"]).map(\.bytes) }

    static func seeds() throws -> [[UInt8]] {
        var record = ValueRecord(
            key: try Topic("a/b"), version: 2, body: [1, 2], lineage: Lineage(eras: [9, 8]))
        record.lineage.overruled = 7
        record.previous = Array(repeating: 3, count: 32)
        record.signature = Array(repeating: 4, count: 70)
        let offer = ValueMessage.Offer(writer: .placeholder, slot: 1, version: 2, fingerprint: 3)
        let messages: [ValueMessage] = [
            .summary(1), .holdings([.init(writer: .placeholder, digest: 1, count: 2)]),
            .offers([offer, offer]),
            .records(.init(publicKey: [1, 2], name: "zoë", records: [record.encoded])), .done,
            .neighbours(added: [1], removed: [2]), .compareWriters([1, 2]),
            .compareRecords([.init(writer: .placeholder, buckets: [1])]), .want([offer]),
        ]
        var table: [UInt8] = []
        for update in [TableUpdate.set("a/*/c".bytes, value: [1]), .remove([1]), .complete] {
            update.write(to: &table)
        }
        return messages.map(\.encoded) + [record.encoded, table]
    }

    static func run(_ input: [UInt8]) throws {
        try checkRecord(input)
        if let count = try? ValueMessage.byteCount(of: input[...]), count <= input.count,
            let message = try? ValueMessage.read(input.prefix(count))
        {
            check(try ValueMessage.read(message.encoded[...]) == message, "a message reads back")
            if case .records(let parcel) = message { try parcel.records.forEach(checkRecord) }
        }
        if let count = try? TableUpdate.byteCount(of: input[...]), count <= input.count,
            let update = TableUpdate(input.prefix(count))
        {
            var bytes: [UInt8] = []
            update.write(to: &bytes)
            check(TableUpdate(bytes[...]) == update, "an update reads back")
        }
        if let text = String(validating: input, as: UTF8.self), let filter = try? TopicFilter(text) {
            check(filter.text.hasSameBytes(as: text), "a filter reads back")
            let topic = String(decoding: input.map { $0 == UInt8(ascii: "*") ? 120 : $0 }, as: UTF8.self)
            check(TopicIndex([filter]).matches(topic), "a filter matches what fills in its stars")
        }
    }

    private static func checkRecord(_ bytes: [UInt8]) throws {
        guard let record = try? ValueRecord(bytes) else { return }
        check(try ValueRecord(record.encoded) == record, "a record reads back")
        check(
            bytes.suffix(record.body?.count ?? 0).elementsEqual(record.body ?? []),
            "a record ends with its body")
        check(!record.key.text.unicodeScalars.contains(where: \.isControl), "a key has no control character")
    }
}
