import Glibc
import Linux
import Model
import Security

/// What the daemon has of one share, in a folder of its own. Every call blocks.
///
/// Beside the contents, each version has `ID.table`, and `ID.whole` once all its blocks are synced. Nothing
/// else is believed after a crash.
package struct ShareStore: Sendable {
    /// What a start finds.
    package struct Found: Sendable {
        package let name: Label
        package var whole: [ShareVersion] = []
        package var partial: [[UInt8]] = []
        /// A draft was cut short, so there may be contents that nothing lists.
        package var hasLitter = false
    }

    static let draftName = FileName(own: "draft")
    static let incomingName = FileName(own: "incoming")
    private static let labelName = FileName(own: "name")
    private static let contentsName = FileName(own: "contents")
    /// A share's folder is named by this much of the hash of its name.
    private static let folderHashBytes = 20

    private let name: Label
    private let parent: String
    private let folderName: FileName

    /// `parent` holds the folders of all shares.
    package init(_ name: Label, in parent: String) {
        self.name = name
        self.parent = parent
        let hash = sha256(Array(name.text.utf8)).prefix(Self.folderHashBytes)
        folderName = FileName(own: Base32.encode(Array(hash)))
    }

    package static func findAll(in parent: String) throws -> [Found] {
        guard try Files.status(of: parent) != nil else { return [] }
        let all = try Directory(path: parent)
        return try Files.names(in: parent).sorted().compactMap { entry in
            // Anything else, such as a disk's `lost+found`, may not be ours to open.
            guard Base32.decode(entry)?.count == folderHashBytes else { return nil }
            let folder = try all.directory(FileName(own: entry))
            let text = try unlessMissing { () throws(SystemError) in
                try folder.file(labelName, flags: O_RDONLY).read(256, at: 0)
            }
            guard let name = try? Label(String(decoding: text ?? [], as: UTF8.self)),
                ShareStore(name, in: parent).folderName.description == entry
            else { return nil }
            let names = try folder.names().map(\.description).sorted()
            var found = Found(name: name, hasLitter: names.contains(draftName.description))
            for (stem, ending) in names.compactMap({ $0.cut(at: ".") }) where ending == "table" {
                guard let id = Base32.decode(stem) else { continue }
                let mark = try unlessMissing { () throws(SystemError) in
                    try folder.file(markName(id), flags: O_RDONLY).read(256, at: 0)
                }
                if let version = try? ShareVersion(mark ?? []), version.id == id {
                    found.whole.append(version)
                } else {
                    found.partial.append(id)
                }
            }
            return found
        }
    }

    /// Makes the folders, if need be.
    func prepare() throws {
        try Files.makeDirectory(parent, mode: 0o700)
        let folder = try Directory(path: parent).directory(folderName, creating: 0o700)
        try folder.file(Self.labelName, flags: O_WRONLY | O_CREAT).write(Array(name.text.utf8)[...], at: 0)
        _ = try folder.directory(Self.contentsName, creating: 0o700)
    }

    func folder() throws(SystemError) -> Directory { try Directory(path: "\(parent)/\(folderName)") }
    func contents() throws(SystemError) -> ContentFolder {
        ContentFolder(try folder().directory(Self.contentsName))
    }

    func table(of id: [UInt8], isWritable: Bool = false) throws(SystemError) -> BlockTable {
        BlockTable(try folder().file(Self.tableName(id), flags: isWritable ? O_RDWR | O_CREAT : O_RDONLY))
    }

    /// The keys of the contents that these versions list.
    func contentKeys(of ids: [[UInt8]]) throws -> KeySet {
        var keys: [UInt64] = []
        for id in ids {
            try unlessMissing { () throws(SystemError) in try table(of: id) }?.visit { _, block in
                if block.offset == 0 { keys.append(block.content.key) }
                return true
            }
        }
        return KeySet(keys)
    }

    /// `sync` must have been made before anything of the version was written.
    func markWhole(_ version: ShareVersion, table: BlockTable, sync: FolderSync) throws {
        let folder = try folder()
        try sync.finished(table.file)
        try sync.finished(folder.file(Self.labelName, flags: O_RDONLY))
        try sync.finished(Directory(path: parent))
        try sync.finish()
        let mark = try folder.file(Self.markName(version.id), flags: O_WRONLY | O_CREAT)
        try mark.write(version.encoded[...], at: 0)
        try mark.syncWritten()
        try folder.sync()
    }

    package func markDamaged(_ id: [UInt8]) throws { try folder().remove(Self.markName(id)) }

    /// Deletes all but these versions, and with none the whole folder. No draft may be open.
    package func sweep(keeping ids: [[UInt8]]) throws {
        guard let folder = try unlessMissing({ () throws(SystemError) in try self.folder() }) else { return }
        let kept = Set(
            ids.flatMap { [Self.tableName($0), Self.markName($0)] } + [Self.labelName, Self.contentsName])
        let unwanted = try folder.names().filter { !kept.contains($0) }
        // No version may count as whole once one of its contents has gone.
        for name in unwanted where name.description.hasSuffix(".whole") { try folder.remove(name) }
        try folder.sync()
        guard !ids.isEmpty else { return try Directory(path: parent).remove(folderName) }
        let keys = try contentKeys(of: ids)
        let contents = try contents().directory
        try contents.forEachEntry { bytes throws(SystemError) in
            let digest = Base32.decode(String(decoding: bytes, as: UTF8.self))
            if digest.map({ keys.contains($0.key) }) != true, let name = try? FileName(bytes) {
                try contents.remove(name)
            }
            return true
        }
        for name in unwanted { try folder.remove(name) }
    }

    private static func tableName(_ id: [UInt8]) -> FileName { FileName(own: Base32.encode(id) + ".table") }
    private static func markName(_ id: [UInt8]) -> FileName { FileName(own: Base32.encode(id) + ".whole") }
}

/// A set that takes eight bytes for each member.
struct KeySet: Sendable {
    private let keys: [UInt64]

    init(_ keys: [UInt64]) { self.keys = keys.sorted() }

    func contains(_ key: UInt64) -> Bool {
        let index = keys.partitionPoint { $0 >= key }
        return index < keys.count && keys[index] == key
    }
}
