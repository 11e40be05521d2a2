import Model

/// The header of a file's channel.
package struct FileOffer: Hashable, Sendable {
    /// 2^60, which keeps sums of sizes from overflowing.
    package static let maxSize: Int64 = 1 << 60

    package let id: MessageID
    package let name: FileName
    /// The bytes are a tar archive of its contents.
    package var isFolder = false
    package var size: Int64?
    package var modified: FileTime?
    package var isExecutable = false
    /// The source has holes, so the recipient leaves blocks of zeros unwritten.
    package var isSparse = false
    /// Its chunks carry segments, some of which are compressed.
    package var isSegmented = false
    package var topic = Topic.none
    /// The same whenever the same content is sent, so that a new transfer can go on from an old one.
    package var token: Nonce

    package init(id: MessageID, name: FileName, token: Nonce) {
        (self.id, self.name, self.token) = (id, name, token)
    }

    package init(header: [UInt8]) throws {
        let fields = try Fields(reading: header[...])
        id = MessageID(run: Nonce(try fields.number(1)), counter: try fields.number(2))
        name = try FileName(Array(fields.values(3).first ?? []))
        isFolder = try fields.flag(4)
        size = fields.values(5).isEmpty ? nil : min(try fields.number(5, as: Int64.self), Self.maxSize)
        if !fields.values(6).isEmpty {
            modified = FileTime(
                seconds: Int64(bitPattern: try fields.number(6)),
                nanoseconds: try fields.number(7, as: Int.self))
        }
        isExecutable = try fields.flag(8)
        topic = try Topic(fields.text(9))
        token = Nonce(try fields.number(10))
        isSparse = try fields.flag(11)
        isSegmented = try fields.flag(12)
    }

    package var header: [UInt8] {
        var fields = Fields()
        fields.add(1, number: id.run.value)
        fields.add(2, number: id.counter)
        fields.add(3, bytes: name.bytes)
        fields.add(4, number: isFolder ? 1 : 0)
        if let size { fields.add(5, number: UInt64(size)) }
        if let modified {
            fields.add(6, number: UInt64(bitPattern: modified.seconds))
            fields.add(7, number: UInt64(modified.nanoseconds))
        }
        fields.add(8, number: isExecutable ? 1 : 0)
        fields.add(9, text: topic.text)
        fields.add(10, number: token.value)
        if isSparse { fields.add(11, number: 1) }
        if isSegmented { fields.add(12, number: 1) }
        return fields.encoded
    }
}
