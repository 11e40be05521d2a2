import Model

/// Counts a connection's unhandled input, and says how much more it may read.
///
/// A line's length is unknown until it ends. So one that outgrows its allowance reserves room for the longest
/// line in one step, and half-read lines never wait for each other.
final class InputMemory {
    /// A line of this length never waits.
    private static let leastAllowanceBytes = 16 << 10
    private static let maxReadBytes = 256 << 10

    /// Called when the line has been given its reservation.
    var onGrant: (() -> Void)?
    private(set) var isWaiting = false

    private let memory: ClientMemory
    private let pooled: MemoryClaim
    private var reservation: MemoryClaim?

    init(memory: ClientMemory) {
        self.memory = memory
        pooled = MemoryClaim(on: memory.input)
    }

    var heldBytes: Int { pooled.bytes + (reservation?.bytes ?? 0) }
    var isReserved: Bool { reservation != nil }

    /// How much may be read behind an unfinished line of `length`. If nothing, the line
    /// waits for a reservation.
    func room(after length: Int) -> Int {
        let allowance = max(memory.allowance(in: memory.input), Self.leastAllowanceBytes)
        if !isReserved, length < allowance {
            stopWaiting()
            return min(allowance - length, Self.maxReadBytes)
        }
        if !isReserved, !isWaiting {
            isWaiting = true
            memory.longLines.add(self)
        }
        // What is read past the end of the line goes back to the pool, so it must fit there.
        return isReserved ? min(allowance, Self.maxReadBytes) : 0
    }

    func grant(_ claim: MemoryClaim) {
        isWaiting = false
        reservation = claim
        pooled.bytes = 0
        onGrant?()
    }

    /// Call when the input has grown.
    func grew(to footprint: Int) { if !isReserved { pooled.bytes = footprint } }

    /// Call when a line has left the input, which ends its reservation or its wait.
    func shrank(to footprint: Int) {
        stopWaiting()
        reservation = nil
        pooled.bytes = footprint
    }

    private func stopWaiting() {
        if isWaiting { memory.longLines.remove(self) }
        isWaiting = false
    }
}
