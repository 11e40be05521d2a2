import Model

/// The time by which queued messages expire. It runs on across restarts, and setting the wall clock
/// does not move it.
package struct OutboxClock: Equatable, Sendable {
    /// 2024. A board without a battery boots earlier than this, and its date then says nothing.
    private static let earliestCredible = Timestamp(unixMilliseconds: 1_704_067_200_000)

    package let bootID: String
    package let uptime: Instant
    package let wall: Timestamp
    /// What this clock read at that moment.
    package let reading: Duration

    package init(bootID: String, uptime: Instant, wall: Timestamp, reading: Duration = .zero) {
        (self.bootID, self.uptime, self.wall, self.reading) = (bootID, uptime, wall, reading)
    }

    /// Only the wall clock can tell how long the machine was off.
    package func advanced(bootID: String, uptime: Instant, wall: Timestamp) -> OutboxClock {
        var elapsed = uptime - self.uptime
        if bootID != self.bootID || elapsed < .zero {
            let isCredible = min(wall, self.wall) >= Self.earliestCredible
            elapsed = max(
                uptime - .zero,
                isCredible ? .milliseconds(wall.unixMilliseconds - self.wall.unixMilliseconds) : .zero)
        }
        return OutboxClock(bootID: bootID, uptime: uptime, wall: wall, reading: reading + elapsed)
    }
}
