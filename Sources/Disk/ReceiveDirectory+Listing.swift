import Linux
import Model

extension ReceiveDirectory {
    /// A name in a sender's folder. Places are ordered by sender, and then by the name's bytes.
    package struct Place: Hashable, Comparable, Sendable {
        package let sender: PeerID
        package let name: FileName

        package init(sender: PeerID, name: FileName) {
            self.sender = sender
            self.name = name
        }

        package static func < (one: Place, other: Place) -> Bool {
            one.sender == other.sender
                ? one.name.bytes.lexicographicallyPrecedes(other.name.bytes) : one.sender < other.sender
        }
    }

    package struct Item: Sendable {
        package let place: Place
        package let isFolder: Bool
    }

    /// One pass over the senders' folders. It keeps its place in an open folder, since any order of our own
    /// would need the whole folder read for each page. One thread at a time may use it.
    package final class Listing: @unchecked Sendable {
        /// The first is being read.
        private var senders: ArraySlice<PeerID>
        private var names: DirectoryStream?
        /// Read ahead, to know that there is more.
        private var upcoming: Place?

        fileprivate init(of senders: [PeerID]) { self.senders = senders.sorted()[...] }

        /// Closing a folder may wait for its disk, so a worker is to do it.
        package func close() { (senders, names, upcoming) = ([], nil, nil) }

        fileprivate var hasMore: Bool { upcoming != nil }

        fileprivate func read(_ limit: Int, in root: Directory) throws(SystemError) -> [Place] {
            var places = upcoming.map { [$0] } ?? []
            while places.count <= limit, let sender = senders.first {
                if names == nil,
                    let folder = try root.directoryIfPresent(ReceiveDirectory.folderName(of: sender))
                {
                    names = try DirectoryStream(folder)
                }
                if let name = try names?.nextName() {
                    places.append(Place(sender: sender, name: name))
                } else {
                    names = nil
                    senders.removeFirst()
                }
            }
            upcoming = places.count > limit ? places.popLast() : nil
            return places
        }
    }

    package struct Page: Sendable {
        /// In order.
        package var items: [Item] = []
        /// Nil after the last page.
        package var rest: Listing?
    }

    /// The next `limit` files of a listing. With none, it begins one, of one sender or of all.
    package func list(continuing earlier: Listing?, from only: PeerID?, limit: Int) throws -> Page {
        var page = Page()
        defer { if page.rest == nil { earlier?.close() } }
        guard let root = try open() else { return page }
        let listing = try earlier ?? Listing(of: Self.senders(in: root).filter { only ?? $0 == $0 })
        page.items = try items(at: listing.read(limit, in: root).sorted()[...], in: root)
        page.rest = listing.hasMore ? listing : nil
        return page
    }

    /// Those of the places that hold something.
    package func items(at places: [Place]) throws -> [Item] {
        try open().map { try items(at: places[...], in: $0) } ?? []
    }

    private func items(at places: ArraySlice<Place>, in root: Directory) throws(SystemError) -> [Item] {
        var items: [Item] = []
        var current: (sender: PeerID, folder: Directory?)?
        for place in places {
            if current?.sender != place.sender {
                current = (place.sender, try root.directoryIfPresent(Self.folderName(of: place.sender)))
            }
            guard let status = try current?.folder?.statusIfPresent(of: place.name) else { continue }
            items.append(Item(place: place, isFolder: status.isDirectory))
        }
        return items
    }

    private static func senders(in root: Directory) throws(SystemError) -> [PeerID] {
        var senders: [PeerID] = []
        try root.forEachEntry { name in
            if let id = PeerID(String(decoding: name, as: UTF8.self)) { senders.append(id) }
            return true
        }
        return senders
    }
}
