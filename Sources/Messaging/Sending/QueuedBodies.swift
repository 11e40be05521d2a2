import Model
import Runtime
import Store

/// Reads each large body of the queue once, when memory allows, however many peers it is on its way to.
final class QueuedBodies {
    typealias Completion = (Result<SharedBytes?, StoreError>) -> Void

    private struct Held { weak var body: SharedBytes? }

    private let storage: Storage
    /// One for all peers, so that those which are frozen cannot together take more than half of the budget.
    private let memory: MemoryAccount
    private var held: [UInt64: Held] = [:]
    private var wanted: [UInt64: (claim: MemoryClaim, completions: [Completion])] = [:]

    init(storage: Storage, budget: MemoryBudget) {
        self.storage = storage
        memory = MemoryAccount(in: budget)
    }

    /// The body of that message, if somebody is keeping it.
    subscript(order: UInt64) -> SharedBytes? { held[order]?.body }

    /// `completion` gets nil if the message may no longer be queued.
    func load(_ order: UInt64, bytes: Int, completion: @escaping Completion) {
        let isFirst = wanted[order] == nil
        wanted[order, default: (MemoryClaim(on: memory), [])].completions.append(completion)
        if isFirst { read(order, bytes: bytes) }
    }

    /// Answers those that wait for memory, whose messages may have gone meanwhile.
    func endWaits() {
        for (order, wait) in wanted where wait.claim.bytes == 0 {
            wanted[order] = nil
            for completion in wait.completions { completion(.success(nil)) }
        }
    }

    private func read(_ order: UInt64, bytes: Int) {
        guard let claim = wanted[order]?.claim,
            claim.grow(to: bytes, retry: { [weak self] in self?.read(order, bytes: bytes) })
        else { return }
        storage.read { store throws(StoreError) in
            try store.outbox.body(of: order)
        } completion: { [self] result in
            let shared = result.map { $0.map { SharedBytes($0, claim: claim) } }
            held = held.filter { $0.value.body != nil }
            held[order] = Held(body: try? shared.get())
            for completion in wanted.removeValue(forKey: order)?.completions ?? [] { completion(shared) }
        }
    }
}
