import Blocks
import Mesh
import Model
import Session

/// A peer that is asked for one version's blocks, over one channel.
final class Source {
    let peer: Peer
    let channel: Channel
    var hasAll = false
    var has = BlockSet()
    /// When each block that has yet to come was asked for.
    private(set) var asked: [Int: Instant] = [:]
    /// Where it is asked next, so that its blocks are neighbours.
    var cursor: Int
    /// What it was asked for has been left to others, and it is asked for nothing more until something comes.
    var isStalled = false
    var lastHeard: Instant
    var pace = Pace()

    init(_ peer: Peer, channel: Channel, cursor: Int, now: Instant) {
        self.peer = peer
        self.channel = channel
        self.cursor = cursor
        lastHeard = now
    }

    var isUseful: Bool { hasAll || !has.isEmpty }

    func word(_ index: Int) -> UInt64 { hasAll ? ~0 : has.word(index) }

    func ask(for numbers: [Int], now: Instant) {
        guard let last = numbers.last else { return }
        if asked.isEmpty { lastHeard = now }
        for number in numbers { asked[number] = now }
        cursor = last + 1
        BlockMessage.want(numbers).write(to: channel.write)
    }

    /// False if it was not asked for.
    func receive(_ number: Int, now: Instant) -> Bool {
        pace.count(now: now)
        return asked.removeValue(forKey: number) != nil
    }
}

/// Counts the blocks that have come lately. Asking for about as many more fills a link of any speed, with
/// blocks of any size, and leaves little with a source that turns out slow.
struct Pace {
    private static let interval = Duration.milliseconds(250)

    private var start = Instant.zero
    private var current = 0
    private var previous = 0

    mutating func count(now: Instant) {
        if now - start >= Self.interval {
            previous = now - start < Self.interval * 2 ? current : 0
            current = 0
            start = now
        }
        current += 1
    }

    func recent(now: Instant) -> Int { now - start < Self.interval * 2 ? max(current, previous) : 0 }
}
