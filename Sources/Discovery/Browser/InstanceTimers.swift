import Model

/// The instances of a cache, ordered by deadline: a binary heap in which each knows its own slot.
struct InstanceTimers {
    private var heap: [(due: Instant, instance: CachedInstance)] = []

    var first: (due: Instant, instance: CachedInstance)? { heap.first }

    /// Nil removes the timer.
    mutating func set(_ due: Instant?, for instance: CachedInstance) {
        switch (instance.timerSlot, due) {
        case (nil, nil):
            break
        case (nil, let due?):
            instance.timerSlot = heap.count
            heap.append((due, instance))
            restoreOrder(from: heap.count - 1)
        case (let slot?, let due?):
            heap[slot].due = due
            restoreOrder(from: slot)
        case (let slot?, nil):
            exchange(slot, heap.count - 1)
            heap.removeLast()
            instance.timerSlot = nil
            if slot < heap.count { restoreOrder(from: slot) }
        }
    }

    private mutating func restoreOrder(from start: Int) {
        var slot = start
        while slot > 0, heap[slot].due < heap[(slot - 1) / 2].due {
            exchange(slot, (slot - 1) / 2)
            slot = (slot - 1) / 2
        }
        while case var child = 2 * slot + 1, child < heap.count {
            if child + 1 < heap.count, heap[child + 1].due < heap[child].due { child += 1 }
            guard heap[child].due < heap[slot].due else { return }
            exchange(slot, child)
            slot = child
        }
    }

    private mutating func exchange(_ a: Int, _ b: Int) {
        heap.swapAt(a, b)
        heap[a].instance.timerSlot = a
        heap[b].instance.timerSlot = b
    }
}
