import Testing

@testable import Store

struct DiskRoomTests {
    /// The figures are in MiB.
    @Test(arguments: [
        (total: 100, least: 0, free: 2, hasRecovered: false),
        (total: 100, least: 0, free: 7, hasRecovered: false),
        (total: 100, least: 0, free: 9, hasRecovered: true),
        (total: 100, least: 9, free: 9, hasRecovered: false),
        (total: 100, least: 36, free: 36, hasRecovered: true),
        (total: 4, least: 0, free: 3, hasRecovered: true),
    ])
    func aDiskRecoversWhenItsRoomHasGrownOrFitsAnyMessage(
        total: Int, least: Int, free: Int, hasRecovered: Bool
    ) {
        let room = { (free: Int) in DiskRoom(free: Int64(free) << 20, total: Int64(total) << 20) }
        #expect(room(free).hasRecovered(from: room(least)) == hasRecovered)
    }
}
