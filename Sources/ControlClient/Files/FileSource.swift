import ControlProtocol
import Glibc
import Linux
import Model

/// A path to send, checked.
package struct FileSource: Sendable {
    enum Content {
        case file(size: Int64)
        case folder(FolderListing)
        /// Read to its end: a pipe, or a file that does not know its size, as in /proc.
        case unsized
    }

    package static let standardInput = FilePath(Array("-".utf8))

    package let path: FilePath
    package let name: FileName
    /// A sentence about each entry of a folder that the rules leave out.
    package private(set) var skipped: [String] = []
    private let content: Content

    package init(_ path: FilePath, name: FileName?, rules: SendRules) throws {
        let status =
            try path == Self.standardInput ? FileDescriptor.standardInput.status() : path.stamp().status
        guard let name = try name ?? path.name ?? path.resolved().name else {
            throw PeerError.invalid("\(path.quoted) has no name of its own; give \(rules.wording.name)")
        }
        self.path = path
        self.name = name
        if status.isRegular {
            let file = try Self.open(path)
            let isSized = try file.isAtStart() && file.isTrueToSize(file.status())
            content = isSized ? .file(size: status.size) : .unsized
        } else if path == Self.standardInput {
            content = .unsized
        } else if status.isDirectory {
            let walker = try FolderWalker(walking: path, rules: rules)
            guard walker.refused.count == 0 else {
                throw PeerError(
                    .unsendable, "nothing was sent: " + walker.refused.lines.joined(separator: ". "))
            }
            content = .folder(walker.listing)
            skipped = walker.skipped.lines
        } else {
            throw PeerError(.unsendable, "\(path.quoted) is a special file; \(rules.wording.specialFile)")
        }
    }

    package var size: Int64? {
        switch content {
        case .file(let size): size
        case .folder(let listing): listing.archiveBytes
        case .unsized: nil
        }
    }

    package var isFolder: Bool { if case .folder = content { true } else { false } }

    /// The call that sends it. `parameters` say where it goes, and how.
    package func call(with parameters: FileSendParameters, retryOf id: String?) -> Call {
        Call(Methods.fileSend, parameters) {
            $0.name = name.bytes
            $0.retryOf = id
            $0.needsConfirming = size == nil
            guard case .folder(let listing) = content else { return }
            $0.isFolder = true
            $0.size = listing.archiveBytes
            $0.version = listing.version
            $0.isSparse = listing.hasHoles
        }
    }

    /// What the daemon is to read, and whatever has to feed that.
    package func start() throws(SystemError) -> (descriptor: FileDescriptor, pump: SourcePump?) {
        let origin: SourcePump.Origin
        switch content {
        case .file: return (try Self.open(path), nil)
        case .folder(let listing): origin = .archive(FolderArchive(listing))
        case .unsized: origin = .input(try Self.open(path))
        }
        let (ours, theirs) = try UnixSocket.pair()
        return (theirs, SourcePump(from: origin, to: ours))
    }

    private static func open(_ path: FilePath) throws(SystemError) -> FileDescriptor {
        path == standardInput ? .standardInput : try path.open(flags: O_RDONLY | O_NONBLOCK)
    }
}
