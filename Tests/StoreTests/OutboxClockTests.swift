import Model
import Store
import Testing

struct OutboxClockTests {
    struct Case {
        var savedBoot = "first"
        var boot = "second"
        var uptime = 20
        var savedWall: Int64 = OutboxClockTests.today
        let wall: Int64
        let elapsed: Int
    }

    static let today: Int64 = 1_800_000_000

    @Test(arguments: [
        Case(boot: "first", uptime: 130, wall: today + 9999, elapsed: 30),
        Case(boot: "first", uptime: 130, wall: 0, elapsed: 30),
        Case(wall: today + 500, elapsed: 500),
        Case(uptime: 130, wall: today + 500, elapsed: 500),
        Case(boot: "first", wall: today + 500, elapsed: 500),
        Case(wall: today - 500, elapsed: 20),
        Case(wall: 20, elapsed: 20),
        Case(savedWall: 100, wall: today, elapsed: 20),
        // Another time namespace on the same kernel.
        Case(boot: "first\nboottime 1 0", uptime: 101, wall: today + 500, elapsed: 500),
        Case(boot: "first\nboottime 30 0", uptime: 130, wall: today, elapsed: 30),
        // A boot ID that could not be read, then or now.
        Case(savedBoot: "", boot: "", uptime: 130, wall: today + 30, elapsed: 30),
        Case(savedBoot: "", boot: "first", uptime: 130, wall: today + 30, elapsed: 30),
        Case(savedBoot: "", boot: "", uptime: 101, wall: today + 500, elapsed: 500),
        Case(savedBoot: "", boot: "", wall: today + 500, elapsed: 500),
        Case(savedBoot: "", boot: "", uptime: 130, savedWall: 100, wall: 130, elapsed: 130),
    ])
    func theWallClockCountsOnlyAcrossARebootAndOnlyIfCredible(row: Case) {
        let saved = OutboxClock(
            bootID: row.savedBoot, uptime: .zero + .seconds(100),
            wall: Timestamp(unixMilliseconds: row.savedWall * 1000),
            reading: .seconds(7))
        let later = saved.advanced(
            bootID: row.boot, uptime: .zero + .seconds(row.uptime),
            wall: Timestamp(unixMilliseconds: row.wall * 1000))
        #expect(later.reading == .seconds(7 + row.elapsed))
    }
}
