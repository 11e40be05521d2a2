import Linux
import Model

/// A manifest is a byte for its format, and then its entries. Each has only its own name and its depth, so
/// renaming a folder changes one.
enum Manifest {
    static let format: UInt8 = 1

    enum Tag: UInt8 { case folder, file, executable, link }

    static func encode(_ entry: ShareEntry, content: Content, to output: inout [UInt8]) {
        let name = entry.path.last?.bytes ?? []
        let tag: Tag =
            switch entry.kind {
            case .folder: .folder
            case .file(_, let isExecutable): isExecutable ? .executable : .file
            case .link: .link
            }
        output += [tag.rawValue, UInt8(entry.path.count), UInt8(name.count)] + name
        output.append(bigEndian: UInt64(bitPattern: entry.modified.seconds))
        output.append(bigEndian: UInt32(entry.modified.nanoseconds))
        switch entry.kind {
        case .folder: break
        case .file:
            output.append(bigEndian: UInt32(content.blockCount))
            output += content.list
        case .link(let target):
            output.append(bigEndian: UInt16(target.count))
            output += target
        }
    }
}

/// Reads a manifest from its file, and refuses one that is not safe to write out.
struct ManifestReader: Sendable {
    private static let readBytes = 256 << 10

    private(set) var outline = ShareOutline()
    private let file: FileDescriptor
    private var buffer: ArraySlice<UInt8> = []
    private var offset: Int64 = 0
    private var path: [FileName] = []

    init(_ file: FileDescriptor) throws {
        self.file = file
        guard try number(ofBytes: 1) == Manifest.format else {
            throw PeerError.invalid("its manifest is of a later release; upgrade this machine")
        }
    }

    mutating func next() throws -> (entry: ShareEntry, content: Content)? {
        guard try fill(1) else { return nil }
        guard let tag = Manifest.Tag(rawValue: UInt8(try number(ofBytes: 1))),
            case let depth = try number(ofBytes: 1),
            depth >= 1, depth <= path.count + 1
        else { throw PeerError.invalid("its manifest has an entry of an unknown kind, or in no folder") }
        path = path.prefix(depth - 1) + [try FileName(Array(take(number(ofBytes: 1))))]
        let modified = FileTime(
            seconds: Int64(bitPattern: try take(8).bigEndianValue), nanoseconds: try number(ofBytes: 4))
        var entry = ShareEntry(path: path, kind: .folder, modified: modified)
        var content = Content()
        if tag == .link {
            entry.kind = .link(target: Array(try take(number(ofBytes: 2))))
        } else if tag != .folder {
            let count = try number(ofBytes: 4)
            guard count <= Content.maxBlocks else {
                throw PeerError.invalid("\(entry.quoted) has too many blocks")
            }
            content = try Content(list: Array(take(count * Content.itemBytes)))
            entry.kind = .file(size: content.size, isExecutable: tag == .executable)
        }
        try outline.admit(entry)
        return (entry, content)
    }

    private mutating func number(ofBytes count: Int) throws -> Int {
        Int(clamping: try take(count).bigEndianValue)
    }

    private mutating func take(_ count: Int) throws -> ArraySlice<UInt8> {
        guard try fill(count) else { throw PeerError.invalid("its manifest is cut short") }
        defer { buffer = buffer.dropFirst(count) }
        return buffer.prefix(count)
    }

    private mutating func fill(_ count: Int) throws(SystemError) -> Bool {
        guard buffer.count < count else { return true }
        let more = try file.read(max(count - buffer.count, Self.readBytes), at: offset)
        offset += Int64(more.count)
        buffer = (Array(buffer) + more)[...]
        return buffer.count >= count
    }
}
