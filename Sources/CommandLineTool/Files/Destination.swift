import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

/// A folder of the user's, into which received files are moved. They are copied, so the user owns them.
struct Destination {
    enum Outcome { case moved, gone, heldByAnother }

    private let path: FilePath
    private let directory: Directory
    private let copier: Copier
    private let client: Client
    private let context: Context

    /// Makes the folder if it is missing. An empty path is the working directory.
    init(_ path: FilePath, client: Client, in context: Context) throws {
        try path.makeDirectory()
        (self.path, directory, self.client, self.context) = (path, try Directory(path), client, context)
        try path.checkWritable()
        copier = try Copier()
    }

    /// Prints where it went. The daemon's copy goes only once ours is on disk under its final name.
    func take(_ source: FilePath, from peer: PeerID, named peerName: String) throws -> Outcome {
        guard let name = source.name else { throw CallFailure.unreadable("a file's path has no name") }
        let original: FileDescriptor
        do { original = try source.open(flags: O_RDONLY | O_NOFOLLOW | O_NONBLOCK) } catch {
            // A path that the daemon still lists is missing only from our view of the file system.
            guard error.code == ENOENT, (try? source.parent.parent.stamp()) != nil else { throw error }
            return .gone
        }
        // Whoever holds this lock alone may remove the name, which a later file can take at once.
        // NFS grants no exclusive lock to a reader, and leaves just the comparisons.
        guard (try? original.tryLock()) != false else { return .heldByAnother }
        defer { withExtendedLifetime(original) {} }
        let stamp = try original.stamp()
        func isStillThere() -> Bool { (try? source.stamp(followingLinks: false))?.identity == stamp.identity }
        guard isStillThere() else { return .gone }

        let folder = try source.parent.resolved()
        guard try !path.resolved().appending([]).bytes.starts(with: folder.appending([]).bytes) else {
            throw PeerError.invalid(
                "\(folder.quoted) is where the daemon keeps it; choose a folder outside that")
        }
        let final = try copier.copy(name, from: Directory(folder), into: directory)
        var params: JSONObject = ["from": peer]
        params.appendBytes(name.bytes, as: "name")
        let removal = Result {
            if isStillThere() { _ = try client.call("file.remove", params, patience: nil) }
        }

        let place = path.appending(final.bytes).bytes
        var fields: JSONObject = ["from": peer, "peer_name": peerName, "folder": stamp.status.isDirectory]
        fields.appendBytes(final.bytes, as: "name")
        fields.appendBytes(place, as: "file")
        try context.show(fields) { [place.escaped] }
        try removal.get()
        return .moved
    }
}
