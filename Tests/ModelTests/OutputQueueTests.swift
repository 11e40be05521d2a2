import Model
import Testing

struct OutputQueueTests {
    private static let least = OutputQueue.leastSharedBytes

    private let budget = MemoryBudget(limit: 64 << 20)

    private func share(_ bytes: [UInt8]) -> SharedBytes {
        SharedBytes(bytes, claim: MemoryClaim(on: MemoryAccount(in: budget)))
    }

    @Test(arguments: [(1, true), (least - 1, true), (least, false), (2 * least, false)])
    func onlyASmallPieceIsCopied(count: Int, isCopied: Bool) {
        let size = 2 * Self.least
        var queue = OutputQueue()
        queue.append(0..<count, of: share(Array(repeating: 7, count: size)))

        #expect(queue.count == count)
        #expect(queue.ownBytes == (isCopied ? count : 0))
        #expect(budget.used == (isCopied ? 0 : size))
        #expect(queue.retainedBytes == (isCopied ? count : size))
    }

    @Test func sharedBytesAreCountedOnceUntilTheLastIsSent() {
        var queues = [OutputQueue(), OutputQueue()]
        do {
            let body = share(Array(repeating: 7, count: Self.least))
            for index in queues.indices { queues[index].append(body.bytes.indices, of: body) }
        }
        queues[0].consume(Self.least)
        queues[1].consume(Self.least - 1)
        #expect(budget.used == Self.least)
        queues[1].consume(1)
        #expect(budget.used == 0)
    }

    @Test(arguments: [(0, 100), (50, 100), (51, 49), (100, 0)])
    func shrinkingFreesWhatIsMostlyConsumed(consumed: Int, footprint: Int) {
        var queue = OutputQueue()
        queue.append(Array(0..<100))
        queue.consume(consumed)
        queue.shrink()
        #expect(queue.ownFootprint == footprint)
        #expect(Array(queue.front) == Array(UInt8(consumed)..<100))
    }

    @Test(arguments: 0..<10 as Range<UInt64>)
    func bytesLeaveInTheOrderInWhichTheyCame(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let source = (0..<2 * Self.least).map { _ in UInt8.random(in: 0...255, using: &random) }
        var queue = OutputQueue()
        var expected: [UInt8] = []
        for _ in 0..<200 {
            let count = Int.random(in: 1...source.count, using: &random)
            let range = source.count - count..<source.count
            let step = Int.random(in: 0..<7, using: &random)
            switch step {
            case 0: queue.append(Array(source[range]))
            case 1: queue.append { $0 += source[range] }
            case 2: queue.append(range, of: share(source))
            case 3: queue.shrink()
            case 4:
                let taken = queue.take(upTo: count)
                #expect(taken.count <= count && expected.has(taken) && taken.isEmpty == expected.isEmpty)
                expected.removeFirst(taken.count)
            default:
                let amount = min(count, queue.front.count)
                queue.consume(amount)
                expected.removeFirst(amount)
            }
            if step <= 2 { expected += source[range] }
            #expect(queue.count == expected.count && expected.has(queue.front))
            #expect(queue.front.isEmpty == expected.isEmpty)
            #expect(queue.ownFootprint + budget.used == queue.retainedBytes)
        }
        while !queue.isEmpty { queue.consume(queue.front.count) }
        #expect(queue.ownFootprint == 0 && budget.used == 0)
    }
}
