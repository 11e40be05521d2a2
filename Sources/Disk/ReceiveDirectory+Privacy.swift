import Glibc
import Linux
import Model

/// While rules keep local users apart, nobody but the daemon can open the directory, and clients
/// are handed each file.
extension ReceiveDirectory {
    /// The sticky bit marks a folder that we have closed, so that one which its owner closed is never opened.
    private static let privateMode: mode_t = 0o1700

    /// Closes or opens it, and the senders' folders in it.
    package func setPrivate(_ isPrivate: Bool) throws {
        if isPrivate {
            try requireDrive()
            try Files.makeDirectory(path, mode: 0o750)
        }
        guard let root = try open(), try isPrivate || Self.isClosed(root) else { return }
        if isPrivate { try Self.close(root) }
        for name in try root.names() where PeerID(String(decoding: name.bytes, as: UTF8.self)) != nil {
            guard let folder = try root.directoryIfPresent(name) else { continue }
            if isPrivate {
                try Self.close(folder)
            } else if try Self.isClosed(folder) {
                try folder.descriptor.set(mode: 0o750)
            }
        }
        if !isPrivate { try root.descriptor.set(mode: 0o750) }
    }

    /// Opens a file or a folder for a client to read. Nil if it is not there.
    package func open(_ place: Place) throws -> FileDescriptor? {
        guard let root = try open(),
            let folder = try root.directoryIfPresent(Self.folderName(of: place.sender))
        else { return nil }
        // From a folder's descriptor, `..` leads to the sender's, which may be newer than the rules.
        if try root.descriptor.status().mode & 0o077 == 0 { try Self.close(folder) }
        return try unlessMissing { () throws(SystemError) in
            try folder.file(place.name, flags: O_RDONLY | O_NONBLOCK)
        }
    }

    private static func isClosed(_ folder: Directory) throws(SystemError) -> Bool {
        try folder.descriptor.status().mode & 0o1777 == privateMode
    }

    private static func close(_ folder: Directory) throws {
        guard try folder.descriptor.status().mode & 0o077 != 0 else { return }
        try folder.descriptor.set(mode: privateMode)
        guard try folder.descriptor.status().mode & 0o077 == 0 else {
            throw PeerError(.storageFailed, "its file system keeps no permissions")
        }
    }
}
