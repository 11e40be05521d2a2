import Disk
import Model
import Synchronization

/// State that only the jobs of one `JobLine` touch. After a job has failed, it is gone, and later
/// ones fail in the same way.
final class Confined<State: Sendable>: Sendable {
    private let state = Mutex<Result<State, PeerError>>(.failure(PeerError(.cancelled, "it has ended")))

    func set(_ value: State) { state.withLock { $0 = .success(value) } }

    func use<Value: Sendable>(_ job: (inout State) throws -> Value) throws -> Value {
        // It is taken out, so that changing it copies nothing.
        var value = try state.withLock { held in
            defer { if case .success = held { held = .failure(PeerError(.cancelled, "it has ended")) } }
            return try held.get()
        }
        do {
            let result = try job(&value)
            set(value)
            return result
        } catch {
            state.withLock { $0 = .failure(PeerError(disk: error)) }
            throw error
        }
    }
}
