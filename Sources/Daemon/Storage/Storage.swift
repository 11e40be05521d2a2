import Model
import Store
import Systemd

/// The store, on its own thread, with its failures turned into what users are told.
final class Storage {
    /// Called if the database proves damaged, since writing on could only make that worse.
    var onDamage: ((StoreError) -> Void)?

    private let node: Node
    private let worker: Worker<Store>

    init(_ store: sending Store, node: Node) throws {
        self.node = node
        worker = try Worker(state: store, on: node.loop)
    }

    func read<Value: Sendable>(
        _ job: @escaping @Sendable (Store) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void
    ) {
        worker.run { store in
            Result { () throws(StoreError) in try job(store) }
        } completion: { [self] result in
            completion(result.mapError(report))
        }
    }

    /// Like `read`, and its success shows that the disk works again. It may still have no room for messages.
    func write<Value: Sendable>(
        _ job: @escaping @Sendable (Store) throws(StoreError) -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void
    ) {
        read(job) { [node] result in
            if case .success = result { node.health.clear(.storageFailed) }
            completion(result)
        }
    }

    /// After every job that is already waiting.
    func close(completion: @escaping () -> Void) { worker.run({ $0.close() }, completion: completion) }

    private func report(_ error: StoreError) -> PeerError {
        if error.kind == .noSpace {
            node.health.raise(.diskFull(directory: node.settings.stateDirectory ?? ""))
            return PeerError(.noSpace, "the disk that holds the state directory is full; make room on it")
        }
        node.health.raise(.storageFailed(error.description))
        if error.kind == .damaged { onDamage?(error) }
        return PeerError(.storageFailed, "the database failed: \(error)")
    }
}
