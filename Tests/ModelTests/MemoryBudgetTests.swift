import Model
import Testing

struct MemoryBudgetTests {
    private let budget = MemoryBudget(limit: 64 << 20)

    private func claim(mebibytes: Int = 0) -> MemoryClaim {
        MemoryClaim(on: MemoryAccount(in: budget), bytes: mebibytes << 20)
    }

    /// In MiB: what others hold, what the party holds, and the most that it may add.
    @Test(arguments: [
        (0, 0, MemoryBudget.Need.required, 56),
        (0, 20, .required, 24),
        (0, 32, .required, 0),
        (40, 0, .required, 16),
        (60, 0, .required, 1),
        (62, 1, .required, 0),
        (70, 0, .required, 0),
        (0, 0, .optional, 32),
        (10, 8, .optional, 6),
        (32, 0, .optional, 0),
    ])
    func whoeverHoldsMostIsStoppedFirst(others: Int, held: Int, need: MemoryBudget.Need, most: Int) {
        let claims = [claim(mebibytes: others), claim(mebibytes: held)]
        withExtendedLifetime(claims) {
            #expect(claims[1].account.admits(most << 20, need))
            #expect(!claims[1].account.admits(most << 20 + 1, need))
        }
    }

    @Test func waitersTryAgainOldestFirstOnceTheyFit() {
        let holder = claim(mebibytes: 60)
        let waiters = [claim(), claim(), claim()]
        var woken: [Int] = []
        var isWakeDue = false
        budget.onWakeDue = { isWakeDue = true }
        for (index, mebibytes) in [40, 16, 8].enumerated() {
            #expect(!waiters[index].grow(to: mebibytes << 20) { woken.append(index) })
        }
        #expect(budget.isShort && !isWakeDue)

        holder.bytes = 30 << 20
        #expect(isWakeDue)
        budget.wakeWaiters()
        #expect(woken == [1, 2] && budget.hasWaiters)

        budget.limit = 128 << 20
        budget.wakeWaiters()
        withExtendedLifetime((holder, waiters)) { #expect(woken == [1, 2, 0] && !budget.isShort) }
    }

    @Test func onlyTheLatestWaitOfALivingClaimCounts() {
        let holder = claim(mebibytes: 64)
        let waiter = claim()
        var woken: [String] = []
        _ = claim().grow(to: 1) { woken.append("dropped") }
        #expect(!budget.hasWaiters)
        _ = waiter.grow(to: 1) { woken.append("replaced") }
        _ = waiter.grow(to: 2) { woken.append("latest") }

        holder.bytes = 0
        budget.wakeWaiters()
        withExtendedLifetime(waiter) { #expect(woken == ["latest"]) }
    }

    @Test func passingTheLimitIsAShortage() {
        var shortages = 0
        budget.onShortage.append { shortages += 1 }
        let holder = claim(mebibytes: 64)
        #expect(shortages == 0 && !budget.isShort)
        holder.bytes += 1
        #expect(shortages == 1 && budget.isShort)

        holder.bytes = 5
        #expect(budget.peak == 64 << 20 + 1)
        budget.resetPeak()
        withExtendedLifetime(holder) { #expect(budget.peak == 5) }
    }

    @Test(arguments: 0..<20 as Range<UInt64>)
    func claimsThatAskStayWithinTheLimitAndAddUp(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let accounts = (0..<5).map { _ in MemoryAccount(in: budget) }
        var claims = (0..<20).map { MemoryClaim(on: accounts[$0 % 5]) }
        for _ in 0..<500 {
            let index = Int.random(in: claims.indices, using: &random)
            let bytes = Int.random(in: 0...1 << Int.random(in: 10...25, using: &random), using: &random)
            switch Int.random(in: 0..<5, using: &random) {
            case 0: claims[index] = MemoryClaim(on: accounts[index % 5])
            case 1: budget.wakeWaiters()
            default:
                _ = claims[index].grow(to: bytes) { [weak claim = claims[index]] in
                    #expect(claim?.grow(to: bytes) {} == true)
                }
            }
            #expect(budget.used <= budget.limit)
            #expect(budget.used == claims.reduce(0) { $0 + $1.bytes })
            #expect(budget.used == accounts.reduce(0) { $0 + $1.held })
        }
        claims = []
        #expect(budget.used == 0 && !budget.hasWaiters)
    }
}
