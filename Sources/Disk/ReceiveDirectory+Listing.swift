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

    package struct Page: Sendable {
        package var items: [Item] = []
        /// The last place that was looked at, if there are more after it.
        package var next: Place?
    }

    /// The first `limit` files after `start`, of one sender or of all.
    package func list(after start: Place?, from only: PeerID?, limit: Int) throws -> Page {
        guard let root = try open() else { return Page() }
        var senders: [PeerID] = []
        try root.forEachEntry { name in
            if let id = PeerID(String(decoding: name, as: UTF8.self)), only ?? id == id { senders.append(id) }
            return true
        }
        var places: [Place] = []
        for sender in senders.sorted() where places.count <= limit && sender >= start?.sender ?? sender {
            guard let folder = try root.directoryIfPresent(Self.folderName(of: sender)) else { continue }
            places += try Self.places(in: folder, of: sender, after: start, limit: limit + 1 - places.count)
        }
        return Page(
            items: try items(at: places.prefix(limit), in: root),
            next: places.count > limit ? places[limit - 1] : nil)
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

    /// In order. However large the folder, it holds at most twice `limit` names.
    private static func places(in folder: Directory, of sender: PeerID, after start: Place?, limit: Int)
        throws(SystemError) -> [Place]
    {
        var places: [Place] = []
        try folder.forEachName { name in
            let place = Place(sender: sender, name: name)
            if start.map({ $0 < place }) != false { places.append(place) }
            if places.count == 2 * limit { places = Array(places.sorted().prefix(limit)) }
            return true
        }
        return Array(places.sorted().prefix(limit))
    }
}
