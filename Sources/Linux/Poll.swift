import Glibc
import Model

/// Waits for a few descriptors, in a program that has no event loop.
package enum Poll {
    package struct Interest: Sendable {
        fileprivate let descriptor: FileDescriptor
        fileprivate let events: Int32

        package static func readable(_ descriptor: FileDescriptor) -> Interest {
            Interest(descriptor: descriptor, events: POLLIN)
        }

        package static func writable(_ descriptor: FileDescriptor) -> Interest {
            Interest(descriptor: descriptor, events: POLLOUT)
        }

        /// The other end has gone, which also satisfies the other two interests.
        package static func closed(_ descriptor: FileDescriptor) -> Interest {
            Interest(descriptor: descriptor, events: 0)
        }

        package var descriptorNumber: Int32 { descriptor.raw }

        /// Met by either. Both must be for one descriptor.
        package func or(_ other: Interest) -> Interest {
            Interest(descriptor: descriptor, events: events | other.events)
        }
    }

    /// Says which interests are met: none, if the deadline has passed. Looks once even then.
    @discardableResult
    package static func wait(for interests: [Interest?], until deadline: Instant?)
        throws(SystemError) -> [Bool]
    {
        var requests = interests.map {
            pollfd(fd: $0?.descriptor.raw ?? -1, events: Int16($0?.events ?? 0), revents: 0)
        }
        while true {
            let count = try systemCall("wait") {
                poll(&requests, nfds_t(interests.count), deadline.map(milliseconds(until:)) ?? -1)
            }
            if count > 0 || deadline.map({ SystemClock.now >= $0 }) == true {
                return requests.map { $0.revents != 0 }
            }
        }
    }

    private static func milliseconds(until deadline: Instant) -> Int32 {
        Int32(clamping: max(0, ((deadline - SystemClock.now).inMicroseconds + 999) / 1000))
    }
}
