import Linux
import Model

/// Gives a whole version to a client: its entries in pages, and its files through their
/// descriptors. Every call blocks.
package struct Checkout: Sendable {
    package struct Item: Sendable {
        package let entry: ShareEntry
        /// The same for files that have the same bytes.
        package let digest: [UInt8]
    }

    private static let maxPageEntries = 1024
    private static let maxPageBytes = 256 << 10

    private let meter: WorkMeter
    private var contents: ContentFolder
    private var reader: ManifestReader
    private var page: [(entry: ShareEntry, content: Content)] = []

    package init(of version: ShareVersion, in store: ShareStore, meter: WorkMeter) throws {
        self.meter = meter
        contents = try store.contents()
        reader = try contents.manifest(of: version)
    }

    /// Empty after the last.
    package mutating func nextPage() throws -> [Item] {
        page = []
        var bytes = 0
        while page.count < Self.maxPageEntries, bytes < Self.maxPageBytes,
            let (entry, content) = try reader.next()
        {
            page.append((entry, content))
            bytes += entry.path.reduce(content.list.count) { $0 + $1.bytes.count + 1 }
            if case .link(let target) = entry.kind { bytes += target.count }
        }
        return page.map { Item(entry: $0.entry, digest: $0.content.digest) }
    }

    /// `place` is among the entries of the latest page. Each block is checked against its hash.
    package mutating func write(_ place: Int, to file: FileDescriptor) throws {
        guard page.indices.contains(place), page[place].entry.size != nil else {
            throw PeerError.invalid("there is no file at the index \(place)")
        }
        guard case let status = try file.status(), status.isRegular, status.size == 0 else {
            throw PeerError.invalid("pass the descriptor of an empty regular file")
        }
        let (entry, content) = page[place]
        guard content.size > 0 else { return }
        guard let stored = try contents.open(whole: content) else { throw PeerError.damaged }
        do {
            let isClone = file.clone(stored)
            if !isClone { try file.set(size: content.size) }
            try content.forEachBlock { block in
                guard let bytes = try contents.read(block) else { throw PeerError.damaged }
                if !isClone { try file.writeLeavingHoles(bytes[...], at: block.offset, isBlank: true) }
                try meter.advance(by: block.size)
            }
        } catch let error as SystemError {
            throw SystemError("\(error.operation) \(entry.quoted)", code: error.code)
        }
    }
}
