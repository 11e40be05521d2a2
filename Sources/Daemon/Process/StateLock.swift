import Glibc
import Linux
import Model

/// Keeps a second daemon out of a state directory, through whichever mount it comes.
///
/// | Held | Stops a daemon that comes through |
/// | --- | --- |
/// | A lock on the directory | The same mount. It is all that the first release looks at |
/// | A lock on the file `lock` | Any mount that passes locks on, as NFS and SMB do only for files |
/// | An empty file named `owner.PID.DESCRIPTOR.NONCE` | A mount on this machine that keeps locks to itself, as FUSE does |
///
/// The owner's file may be left from a crash, or have been copied with the directory. So it counts only if
/// the directory which that process has open proves to be ours, by holding our own file too.
final class StateLock {
    private let locks: [FileDescriptor]
    private let ownFile: String

    /// Nil if another daemon has the directory.
    init?(directory: String) throws(SystemError) {
        guard let folder = try Files.lock(directory), let file = try Files.lock(directory + "/lock") else {
            return nil
        }
        let ownName = "owner.\(getpid()).\(folder.raw).\(Nonce.random())"
        locks = [folder, file]
        ownFile = directory + "/" + ownName
        // Before the others are read, so that of two which start together, at least one sees the other.
        _ = try Files.createEmpty(ownFile)
        for name in try Files.names(in: directory) where name != ownName {
            let parts = name.split(separator: ".")
            guard parts.count == 4, parts[0] == "owner", let process = pid_t(parts[1]),
                let descriptor = Int32(parts[2])
            else { continue }
            if process != getpid(), access("/proc/\(process)/fd/\(descriptor)/\(ownName)", F_OK) == 0 {
                return nil
            }
            try Files.remove(directory + "/" + name)
        }
    }

    deinit { release() }

    /// If the file cannot be removed, the next daemon removes it.
    func release() { try? Files.remove(ownFile) }
}
