import Glibc
import Linux
import Model
import Synchronization

/// Remembers which mount holds the receive directory, so that files never fill the disk beneath it while
/// the drive is away. Every call blocks.
package struct DriveRecord: Sendable {
    /// Held while the record is changed, which several threads may find a need for at once.
    private static let change = Mutex(())

    /// The file that holds the mount point. Deleting it says that the drive has gone for good.
    package let path: String

    package init(path: String) { self.path = path }

    /// The mount point of the drive that should hold `directory` and does not. Otherwise it notes the
    /// present one, and returns nil.
    package func missingDrive(of directory: String) throws(SystemError) -> FilePath? {
        let key = Array(directory.utf8) + [0]
        let saved = try unlessMissing { () throws(SystemError) in try Files.read(path, limit: 16 << 10) }
        let known = saved.flatMap { $0.starts(with: key) ? FilePath(Array($0.dropFirst(key.count))) : nil }
        let present = try drive(of: FilePath(Array(directory.utf8)))
        if let known, present != known, present?.contains(known) != false { return known }
        let record = present.map { key + $0.bytes }
        guard record != saved else { return nil }
        try Self.change.withLock { _ throws(SystemError) in
            if let record { try Files.writeAtomically(record, to: path) } else { try Files.remove(path) }
        }
        return nil
    }

    /// Nil for a mount that also holds this record, and so cannot be away while we run.
    ///
    /// A mount is told by a change of device, since a sandbox makes a mount point of every writable path.
    private func drive(of directory: FilePath) throws(SystemError) -> FilePath? {
        var place = directory
        while try place.stampIfPresent() == nil { place = place.parent }
        place = try place.resolved()
        let device = try place.stamp().identity.device
        while place.name != nil, try place.parent.stamp().identity.device == device { place = place.parent }
        let home = try FilePath(Array(path.utf8)).parent.resolved()
        return place.contains(home) ? nil : try place.resolved()
    }
}
