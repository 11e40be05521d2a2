import Model
import Session

extension ValueMessage {
    package static func decode(type: UInt8, from reader: inout ByteReader) throws -> ValueMessage? {
        switch type {
        case 1: .summary(try reader.uint64())
        case 2:
            .holdings(
                try reader.list {
                    Holding(
                        writer: try $0.peerID(), digest: try $0.uint64(),
                        count: Int(clamping: try $0.uint32()))
                })
        case 3: .offers(try reader.offers())
        case 4: .records(try reader.parcel())
        case 5: .done
        case 6:
            .neighbours(
                added: try reader.bytes(8 * Int(reader.uint16())).bigEndianWords,
                removed: reader.rest.bigEndianWords)
        case 7: .compareWriters(try reader.buckets(count: reader.rest.count / 8))
        case 8:
            .compareRecords(
                try reader.list {
                    Comparison(writer: try $0.peerID(), buckets: try $0.buckets(count: Int($0.uint16())))
                })
        case 9: .want(try reader.offers())
        default: nil
        }
    }
}

extension ByteReader {
    fileprivate mutating func list<Item>(of read: (inout ByteReader) throws -> Item) rethrows -> [Item] {
        var items: [Item] = []
        while !isAtEnd { items.append(try read(&self)) }
        return items
    }

    fileprivate mutating func peerID() throws(Truncated) -> PeerID {
        PeerID(bytes: Array(try bytes(PeerID.byteCount))) ?? .placeholder
    }

    fileprivate mutating func buckets(count: Int) throws -> [UInt64] {
        guard (1...ValueMessage.maxBuckets).contains(count) else {
            throw ProtocolViolation("it has \(count) buckets")
        }
        return try bytes(8 * count).bigEndianWords
    }

    fileprivate mutating func offers() throws -> [ValueMessage.Offer] {
        let runs = try list { reader in
            let writer = try reader.peerID()
            return try (0..<reader.uint16()).map { _ in
                ValueMessage.Offer(
                    writer: writer, slot: try reader.uint64(), version: Int64(clamping: try reader.uint64()),
                    fingerprint: try reader.uint64())
            }
        }
        return Array(runs.joined())
    }

    fileprivate mutating func parcel() throws -> ValueMessage.Parcel {
        let publicKey = Array(try bytes(Int(uint8())))
        let name = String(validating: try bytes(Int(uint8())), as: UTF8.self)
        return ValueMessage.Parcel(
            publicKey: publicKey, name: name.flatMap { try? DisplayName($0) }?.text ?? "",
            records: try list { Array(try $0.bytes(Int(clamping: $0.uint32()))) })
    }
}
