import CSQLite
import Glibc

/// Makes SQLite's locks belong to its own descriptors, and not to the process.
///
/// A process loses its ordinary locks on a file when it closes any descriptor of that file, and a client can
/// pass us one of the database. Another program could then take itself for the only user, and delete the log
/// that we are writing. Open file description locks stay, and other programs' locks
/// respect them; see fcntl(2).
///
/// SQLite shares locks among one process's connections to a file, so there must be one at a time.
enum DescriptorLocks {
    private typealias Control = @convention(c) (Int32, Int32, UnsafeMutableRawPointer?) -> Int32

    /// `F_OFD_GETLK`, `F_OFD_SETLK` and `F_OFD_SETLKW`, which glibc keeps behind `_GNU_SOURCE`.
    private static let commands: [Int32: Int32] = [F_GETLK: 36, F_SETLK: 37, F_SETLKW: 38]

    private static let isInstalled: Bool = {
        let control: Control = { descriptor, command, argument in
            guard let argument else { return fcntl(descriptor, command, 0) }
            guard let replacement = DescriptorLocks.commands[command] else {
                return fcntl(descriptor, command, argument)
            }
            let lock = argument.assumingMemoryBound(to: flock.self)
            // The kernel requires this, and SQLite leaves the field unset.
            lock.pointee.l_pid = 0
            let isRelease = command != F_GETLK && Int32(lock.pointee.l_type) == F_UNLCK
            let result = fcntl(descriptor, replacement, argument)
            // After a failed release, SQLite would wait for its own lock in every later transaction. Told
            // that it worked, it takes the lock again, which the kernel allows, and then releases it.
            return isRelease ? 0 : result
        }
        guard let system = sqlite3_vfs_find(nil) else { return false }
        let call = unsafeBitCast(control, to: sqlite3_syscall_ptr.self)
        return system.pointee.xSetSystemCall?(system, "fcntl", call) == SQLITE_OK
    }()

    /// Call before opening a database.
    static func install() throws(StoreError) {
        guard isInstalled else { throw StoreError(.other, "this build of SQLite cannot change how it locks") }
    }
}
