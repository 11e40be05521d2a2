import CLinux
import Glibc

/// A count that one thread raises and another waits for (eventfd(2)).
package struct EventCounter: Sendable {
    package let descriptor: FileDescriptor

    package init(isBlocking: Bool) throws(SystemError) {
        let flags = Int32(EFD_CLOEXEC | (isBlocking ? 0 : EFD_NONBLOCK))
        descriptor = FileDescriptor(owning: try systemCall("create an eventfd") { eventfd(0, flags) })
    }

    package func increment() { eventfd_write(descriptor.raw, 1) }

    /// Returns the count and resets it.
    package func take() -> Int {
        var count: eventfd_t = 0
        return eventfd_read(descriptor.raw, &count) == 0 ? Int(clamping: count) : 0
    }
}
