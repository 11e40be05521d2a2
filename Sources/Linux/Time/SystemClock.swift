import Glibc
import Model

package enum SystemClock {
    /// Goes on counting while the machine sleeps, as its peers' clocks do.
    package static var now: Instant { Instant(microseconds: microseconds(on: CLOCK_BOOTTIME)) }

    package static var timestamp: Timestamp {
        Timestamp(unixMilliseconds: microseconds(on: CLOCK_REALTIME) / 1000)
    }

    /// Differs after each boot, so it says whether two readings of `now` can be compared. Empty if unknown.
    ///
    /// A container may see its host's ID, though it has an uptime of its own. The offsets of its time
    /// namespace then follow on further lines.
    package static var bootID: String {
        let id = text(of: "/proc/sys/kernel/random/boot_id")
        let offsets = text(of: "/proc/self/timens_offsets")
        return id.isEmpty || !offsets.contains(where: { $0.isNumber && $0 != "0" }) ? id : id + offsets
    }

    /// In all, since boot. Read in this order, a pause between the two readings never counts as sleep.
    static var timeAsleep: Duration {
        .microseconds(microseconds(on: CLOCK_BOOTTIME) - microseconds(on: CLOCK_MONOTONIC))
    }

    /// Empty if the kernel lacks the file or a sandbox hides it.
    private static func text(of path: String) -> String {
        String(decoding: (try? Files.read(path, limit: 256)) ?? [], as: UTF8.self)
    }

    private static func microseconds(on clock: clockid_t) -> Int64 {
        var time = timespec()
        clock_gettime(clock, &time)
        return Int64(time.tv_sec) * 1_000_000 + Int64(time.tv_nsec) / 1000
    }
}
