import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

/// A folder of the user's, into which received files are moved. They are copied, so the user owns them.
struct Destination {
    enum Outcome {
        /// The name is nil if an earlier run has reported it.
        case moved(as: FileName?)
        case gone, heldByAnother
    }

    let overwrites: Bool
    private let path: FilePath
    private let copier: Copier
    private let context: Context

    /// Makes the folder if it is missing. An empty path is the working directory.
    init(_ path: FilePath, overwrites: Bool, in context: Context) throws {
        try path.makeDirectory()
        _ = try Directory(path)
        try path.checkWritable()
        self.path = path
        self.overwrites = overwrites
        self.context = context
        copier = try Copier()
    }

    /// Prints where it went. The daemon's copy goes only once ours is on disk under its final name.
    func take(_ file: ListedFile, from source: ReceiveSource) throws -> Outcome {
        guard let (original, isHandedOver) = try Self.open(file, from: source) else { return .gone }
        // Whoever holds this lock alone may remove the name, which a later file can take at once.
        let key = try Move.key(of: file, daemon: source.daemon)
        guard let lock = try Self.lock(original, key: key) else { return .heldByAnother }
        defer { withExtendedLifetime(lock) {} }
        guard try source.holds(file),
            try isHandedOver
                || file.path.stampIfPresent(followingLinks: false)?.identity == original.stamp().identity
        else { return .gone }

        // It is opened anew for each file, since its user may replace it while we follow.
        try path.makeDirectory()
        let directory = try Directory(path)
        let move = Move(key: key, in: directory)
        if !isHandedOver { try requireOutside(file.path.parent) }
        let name = try move.isPlaced() ? move.notedName() : place(original, of: file, by: move, in: directory)
        try directory.sync()
        let removal = Result { try source.remove(file) }
        let reporting = Result { if let name { try report(file, as: name) } }
        if case .failure(let error) = removal {
            if case .success = reporting { try move.noteReported() }
            throw error
        }
        do { try move.clearAway() } catch {
            context.console.note("the next receive will clear up after this one: \(error)")
        }
        do { try reporting.get() } catch let error as SystemError {
            throw PeerError(.systemError, "\(file.path.quoted) has been moved, but peerctl \(error)")
        }
        return .moved(as: name)
    }

    /// Nil if it has gone. It `isHandedOver` by the daemon if rules keep local users out of
    /// the receive directory.
    private static func open(_ file: ListedFile, from source: ReceiveSource) throws -> (
        FileDescriptor, isHandedOver: Bool
    )? {
        do { return (try file.path.open(flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK), false) } catch {
            if error.code == EACCES, file.seq != nil { return try source.open(file).map { ($0, true) } }
            // A path that the daemon still lists is missing only from our view of the file system.
            guard error.code == ENOENT, try file.path.parent.parent.stampIfPresent() != nil else {
                throw error
            }
            return nil
        }
    }

    /// Nil if another command holds the lock. NFS grants a reader no exclusive lock on the file itself, so
    /// there a name stands in for it, which this machine's other commands see.
    private static func lock(_ original: FileDescriptor, key: String) throws(SystemError) -> FileDescriptor? {
        do {
            return try original.tryLock() ? original : nil
        } catch {
            guard [EBADF, ENOLCK, EOPNOTSUPP].contains(error.code) else { throw error }
            return try UnixSocket.claim(name: key)
        }
    }

    /// Removes what interrupted moves have left of files that the daemon no longer has.
    func sweep(for source: ReceiveSource) throws {
        let directory = try Directory(path)
        // Looked for first, so that the move of a file which arrives meanwhile is not among them.
        var keys = try Move.keys(in: directory, daemon: source.daemon)
        guard !keys.isEmpty, case (let files, true) = try source.list() else { return }
        for file in files { keys.remove(try Move.key(of: file, daemon: source.daemon)) }
        for key in keys { try Move(key: key, in: directory).clearAway() }
    }

    private func requireOutside(_ daemonsFolder: FilePath) throws {
        let folder = try daemonsFolder.resolved()
        guard try !folder.contains(path.resolved()) else {
            throw PeerError.invalid(
                "\(folder.quoted) is where the daemon keeps it; choose a folder outside that")
        }
    }

    private func place(
        _ original: FileDescriptor, of file: ListedFile, by move: Move, in directory: Directory
    ) throws -> FileName {
        let wanted = overwrites ? file.sentName : file.name
        // A sender must not be able to pass a file off as a trace of ours.
        let isReserved = String(decoding: wanted.bytes, as: UTF8.self).lowercased().hasPrefix(Move.prefix)
        var choice = NameChoice(
            isReserved ? try FileName([UInt8(ascii: "_")] + wanted.bytes.dropFirst()) : wanted)
        try copier.guarding {
            try move.abandon()
            try copier.copy(original, named: file.name, into: directory, as: move.part)
            try move.place(as: &choice, isFolder: file.isFolder, overwriting: overwrites)
        } undo: {
            try move.abandon()
        }
        if choice.isAltered {
            context.console.note(
                "the disk does not allow the name \(FilePath(wanted.bytes).quoted), so it is "
                    + FilePath(choice.name.bytes).quoted)
        }
        return choice.name
    }

    private func report(_ file: ListedFile, as name: FileName) throws {
        let place = path.appending(name.bytes).bytes
        var fields: JSONObject = ["from": file.from, "peer_name": file.peerName, "folder": file.isFolder]
        if let topic = file.topic { fields.append("topic", topic.json) }
        fields.appendBytes(name.bytes, as: "name")
        fields.appendBytes(place, as: "file")
        try context.show(fields) { [place.escaped] }
    }
}
