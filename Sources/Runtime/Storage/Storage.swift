import Linux
import Model
import Store

/// The store, on its own worker. Jobs end in the order in which they ran, and a failure
/// also raises a warning.
package final class Storage {
    /// Called if the database proves damaged, since writing on could only make that worse.
    package var onDamage: ((StoreError) -> Void)?

    private let health: Health
    private let directory: String
    private let worker: any Worker<Store>
    /// Since the warning `diskFull` began.
    private var leastRoom: DiskRoom?
    /// Each gives one read to the worker. The first is there already.
    private var reads = Queue<() -> Void>()
    private var isClosed = false

    /// `directory` holds the database.
    package init(_ store: sending Store, in directory: String, loop: any EventLoop, health: Health)
        throws(SystemError)
    {
        self.health = health
        self.directory = directory
        worker = try loop.makeWorker(state: store)
    }

    /// Reads at once, blocking the loop. It is for what a service needs in order to start.
    package func load<Value: Sendable>(_ job: @Sendable (Store) throws(StoreError) -> Value)
        throws(StoreError) -> Value
    {
        try worker.runNow { store in Result { () throws(StoreError) in try job(store) } }.get()
    }

    /// Runs after all that was given before it, but other jobs may overtake it. Reads go to the worker one at
    /// a time, so however many there are, a commit waits for one at most. Each must therefore be short.
    package func read<Value: Sendable>(
        _ job: @escaping @Sendable (Store) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, StoreError>) -> Void = { _ in }
    ) {
        reads.append { [self] in
            run(job) { [self] result in
                _ = reads.popFirst()
                if !isClosed { reads.first?() }
                completion(result)
            }
        }
        if reads.count == 1, !isClosed { reads.first?() }
    }

    /// For a job that no later one may overtake.
    package func run<Value: Sendable>(
        _ job: @escaping @Sendable (Store) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, StoreError>) -> Void = { _ in }
    ) {
        worker.run { store in
            Result { () throws(StoreError) in try job(store) }
        } completion: { [self] result in
            result.failure.map(report)
            completion(result)
        }
    }

    /// Like `run`, and its success shows that the disk works again. It may still have no room for messages.
    package func write<Value: Sendable>(
        _ job: @escaping @Sendable (Store) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, StoreError>) -> Void = { _ in }
    ) {
        run(job) { [health] result in
            if case .success = result { health.clear(.storageFailed) }
            completion(result)
        }
    }

    /// Ends the warning `diskFull` if the disk would now take what it refused. That a smaller message has
    /// fitted since does not show it.
    package func reviewRoom() {
        guard health.has(.diskFull) else {
            leastRoom = nil
            return
        }
        if let room = measureRoom(), let leastRoom, !room.hasRecovered(from: leastRoom) { return }
        leastRoom = nil
        health.clear(.diskFull)
    }

    /// Reads that are still waiting are never answered.
    package func close(completion: @escaping () -> Void) {
        isClosed = true
        worker.run({ $0.close() }, completion: completion)
    }

    @discardableResult
    private func measureRoom() -> DiskRoom? {
        guard let room = DiskRoom(at: directory) else { return nil }
        if room.free < leastRoom?.free ?? .max { leastRoom = room }
        return room
    }

    private func report(_ error: StoreError) {
        if error.kind == .noSpace { measureRoom() }
        health.report(
            error.kind == .noSpace
                ? .diskFull(directory: directory) : .storageFailed(cause: error.description))
        if error.kind == .damaged { onDamage?(error) }
    }
}

extension StoreError {
    /// What a peer or a client is told. Only after `storageFailed` may the change be found at the next start.
    package var name: PeerError.Name { kind == .noSpace ? .noSpace : .storageFailed }
}
