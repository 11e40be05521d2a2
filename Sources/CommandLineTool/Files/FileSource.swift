import ControlProtocol
import Glibc
import Linux
import Model

/// One of `send-file`'s paths, checked.
struct FileSource {
    enum Content {
        case file(size: Int64)
        case folder(FolderListing)
        /// Read to its end: a pipe, or a file that does not know its size, as in /proc.
        case unsized
    }

    static let standardInput = FilePath(Array("-".utf8))

    let path: FilePath
    let name: FileName
    let content: Content

    init(_ path: FilePath, name: FileName?, rules: FolderWalker.Rules, console: Console) throws {
        let status = try path == Self.standardInput ? console.input.status() : path.stamp().status
        guard let name = try name ?? path.name ?? path.resolved().name else {
            throw PeerError.invalid("\(path.quoted) has no name of its own; give --name")
        }
        (self.path, self.name) = (path, name)
        if status.isRegular {
            let file = try Self.open(path)
            let isSized = try file.isAtStart && (status.size > 0 || file.read(upTo: 1, at: 0).isEmpty)
            content = isSized ? .file(size: status.size) : .unsized
        } else if path == Self.standardInput {
            content = .unsized
        } else if status.isDirectory {
            content = .folder(try Self.list(path, rules: rules, console: console))
        } else {
            throw PeerError(
                .unsendable,
                "\(path.quoted) is a special file; to send what it gives, pipe that to - with --name")
        }
    }

    var size: Int64? {
        switch content {
        case .file(let size): size
        case .folder(let listing): listing.archiveBytes
        case .unsized: nil
        }
    }

    var isFolder: Bool { if case .folder = content { true } else { false } }

    /// Its part of `file.send`.
    var params: JSONObject {
        var params: JSONObject =
            switch content {
            case .file: [:]
            case .folder(let listing):
                ["folder": true, "size": JSON.integer(listing.archiveBytes), "version": listing.version]
            case .unsized: ["confirm": true]
            }
        params.appendBytes(name.bytes, as: "name")
        return params
    }

    /// What the daemon is to read, and whatever has to feed that.
    func start() throws(SystemError) -> (descriptor: FileDescriptor, pump: SourcePump?) {
        let origin: SourcePump.Origin
        switch content {
        case .file: return (try Self.open(path), nil)
        case .folder(let listing): origin = .archive(try FolderArchive(listing))
        case .unsized: origin = .input(try Self.open(path))
        }
        let (ours, theirs) = try UnixSocket.pair()
        return (theirs, SourcePump(from: origin, to: ours))
    }

    private static func open(_ path: FilePath) throws(SystemError) -> FileDescriptor {
        path == standardInput ? .standardInput : try path.open(flags: O_RDONLY | O_NONBLOCK)
    }

    private static func list(_ path: FilePath, rules: FolderWalker.Rules, console: Console) throws
        -> FolderListing
    {
        let walker = try FolderWalker(walking: path, rules: rules)
        guard walker.refused.count == 0 else {
            throw PeerError(.unsendable, "nothing was sent: " + walker.refused.lines.joined(separator: ". "))
        }
        for line in walker.skipped.lines { console.note("leaving out \(line)") }
        return walker.listing
    }
}
