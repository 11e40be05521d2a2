import Glibc
import Linux
import Model

/// One share's contents, each in a file that is named by its digest. Whole files can be reflinks of the
/// user's, and are freed just by deleting them. One that no whole version lists may have gaps.
struct ContentFolder: Sendable {
    let directory: Directory
    /// The file that was used last, since a content's blocks mostly come together.
    private var recent: (digest: [UInt8], file: FileDescriptor, isWritable: Bool)?

    init(_ directory: Directory) { self.directory = directory }

    static func name(of digest: [UInt8]) -> FileName { FileName(own: Base32.encode(digest)) }

    func has(_ digest: [UInt8], size: Int64) throws(SystemError) -> Bool {
        try directory.statusIfPresent(of: Self.name(of: digest))?.size == size
    }

    /// Nil unless it is there, and has the content's size.
    mutating func open(whole content: Content) throws(SystemError) -> FileDescriptor? {
        let digest = content.digest
        return try has(digest, size: content.size) ? open(digest) : nil
    }

    /// Nil if it is not there.
    private mutating func open(_ digest: [UInt8]) throws(SystemError) -> FileDescriptor? {
        if recent?.digest != digest {
            let file = try unlessMissing { [directory] () throws(SystemError) in
                try directory.file(Self.name(of: digest), flags: O_RDONLY)
            }
            recent = file.map { (digest, $0, false) }
        }
        return recent?.file
    }

    /// What is in the block's place, which may be anything.
    mutating func readUnchecked(_ block: Block) throws(SystemError) -> [UInt8] {
        try open(block.content)?.read(block.size, at: block.offset) ?? []
    }

    /// Nil unless the block is in its place.
    mutating func read(_ block: Block) throws(SystemError) -> [UInt8]? {
        let bytes = try readUnchecked(block)
        return block.matches(bytes[...]) ? bytes : nil
    }

    mutating func isIntact(_ content: Content) throws(SystemError) -> Bool {
        var isIntact = true
        try content.forEachBlock { block throws(SystemError) in
            if isIntact { isIntact = try read(block) != nil }
        }
        return isIntact
    }

    mutating func write(_ bytes: ArraySlice<UInt8>, as block: Block, sync: FolderSync) throws(SystemError) {
        if recent?.digest != block.content || recent?.isWritable == false {
            let file = try directory.file(Self.name(of: block.content), flags: O_RDWR | O_CREAT)
            if try file.status().size != block.contentSize { try file.set(size: block.contentSize) }
            recent = (block.content, file, true)
        }
        guard let file = recent?.file else { return }
        try file.writeLeavingHoles(bytes, at: block.offset, isBlank: false)
        try sync.finished(file)
    }
}
