import Model

/// The time by which queued messages expire. It runs on across restarts, and setting the wall clock
/// does not move it.
package struct OutboxClock: Equatable, Sendable {
    /// The two clocks are not read at one instant, and the date may have had a small correction.
    private static let dateTolerance = Duration.seconds(1)

    package let bootID: String
    package let uptime: Instant
    package let wall: Timestamp
    /// What this clock read at that moment.
    package let reading: Duration

    package init(bootID: String, uptime: Instant, wall: Timestamp, reading: Duration = .zero) {
        (self.bootID, self.uptime, self.wall, self.reading) = (bootID, uptime, wall, reading)
    }

    /// For a later moment in the life of the process that made this reading.
    package func advanced(uptime: Instant, wall: Timestamp) -> OutboxClock {
        OutboxClock(bootID: bootID, uptime: uptime, wall: wall, reading: reading + (uptime - self.uptime))
    }

    /// For a later process, perhaps after a reboot. Only the wall clock can tell how long
    /// the machine was off.
    ///
    /// A boot ID is empty if it could not be read. Then the longest time that may have passed is taken.
    package func advanced(bootID: String, uptime: Instant, wall: Timestamp) -> OutboxClock {
        let byUptime = uptime - self.uptime
        let isCredible = wall.isCredible && self.wall.isCredible
        let byDate = Duration.milliseconds(
            isCredible ? wall.unixMilliseconds - self.wall.unixMilliseconds : 0)
        let acrossReboot = max(uptime - .zero, byDate)
        let elapsed: Duration
        if byUptime < .zero {
            elapsed = acrossReboot
        } else if bootID.isEmpty || self.bootID.isEmpty {
            // A date that has kept up with the uptime covers both cases. No other date rules a reboot out.
            let hasKeptUp = isCredible && byDate + Self.dateTolerance >= byUptime
            elapsed = hasKeptUp ? max(byUptime, byDate) : acrossReboot
        } else if bootID == self.bootID {
            elapsed = byUptime
        } else if bootID.split(separator: "\n").first == self.bootID.split(separator: "\n").first {
            // One kernel but another time namespace, as when a container has been started again.
            elapsed = max(byUptime, byDate)
        } else {
            elapsed = acrossReboot
        }
        return OutboxClock(bootID: bootID, uptime: uptime, wall: wall, reading: reading + elapsed)
    }
}
