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
    private static let maxAttempts = 4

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
        (self.path, self.name) = (path, name)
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
            (content, skipped) = (.folder(walker.listing), walker.skipped.lines)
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

    /// Its part of `file.send`.
    package var params: JSONObject {
        var params: JSONObject =
            switch content {
            case .file: [:]
            case .folder(let listing):
                [
                    "folder": true, "size": JSON.integer(listing.archiveBytes), "version": listing.version,
                    "sparse": listing.hasHoles ? true : nil,
                ]
            case .unsized: ["confirm": true]
            }
        params.appendBytes(name.bytes, as: "name")
        return params.withoutNulls
    }

    /// Whether to `start` again, as a retry. The daemon rereads a file itself, but not a folder's archive.
    package func deservesRetry(after failure: CallFailure, attempt: Int) -> Bool {
        // Among several recipients, some may have it already.
        failure.error.name == .interrupted && isFolder && failure.outcomes.count <= 1
            && attempt < Self.maxAttempts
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
