import Model
import Runtime
import Store

/// The named readers of the inbox. A change to one ends its warning, which the next
/// refusal would raise again.
package final class CursorService {
    package enum Opening: Sendable {
        case opened(Cursor)
        case tooMany
        /// Another user has a cursor of that name.
        case taken
    }

    /// Called when a cursor has been made, given a filter or deleted.
    package var onChange: (() -> Void)?
    /// Their positions are not kept current.
    package private(set) var all: [Label: Cursor]

    private let runtime: Runtime
    private let storage: Storage
    private let inbox: InboxService
    private let acknowledgements: GroupCommit<(name: Label, seq: Int), Bool>

    init(runtime: Runtime, storage: Storage, inbox: InboxService) throws(StoreError) {
        self.runtime = runtime
        self.storage = storage
        self.inbox = inbox
        all = try storage.load { Dictionary($0.cursors.all.map { ($0.label, $0) }) { first, _ in first } }
        acknowledgements = GroupCommit(loop: runtime.loop) { acknowledgements, done in
            let positions = Dictionary(acknowledgements, uniquingKeysWith: max)
            storage.write { store throws(StoreError) in
                try store.cursors.advance(positions)
            } completion: { result in
                done(result.map { known in acknowledgements.map { known.contains($0.name) } })
            }
        }
    }

    /// Answers with the cursor's position. `mayUse` is asked about one that exists, as the
    /// store has it by then.
    package func open(
        _ name: Label, filter: MessageFilter, after: Int?, by user: UInt32,
        mayUse: @escaping @Sendable (Cursor) -> Bool,
        completion: @escaping (Result<Opening, StoreError>) -> Void
    ) {
        storage.write { store throws(StoreError) -> Opening in
            guard store.cursors.all.first(where: { $0.label == name }).map(mayUse) != false else {
                return .taken
            }
            _ = try store.cursors.open(name, filter: filter, after: after, by: user)
            return store.cursors.all.first { $0.label == name }.map(Opening.opened) ?? .tooMany
        } completion: { [self] result in
            if case .success(.opened(let cursor)) = result { noteChange(of: name, to: cursor) }
            completion(result)
        }
    }

    /// Answers false if there is no such cursor, as does `delete`.
    package func acknowledge(
        _ seq: Int, for name: Label, completion: @escaping (Result<Bool, StoreError>) -> Void
    ) {
        acknowledgements.submit([(name, seq)]) { [self] result in
            if case .success([true]) = result { endWarning(of: name) }
            completion(result.map { $0[0] })
        }
    }

    package func delete(_ name: Label, completion: @escaping (Result<Bool, StoreError>) -> Void) {
        storage.write { store throws(StoreError) in
            try store.cursors.delete(name)
        } completion: { [self] result in
            if case .success(true) = result { noteChange(of: name, to: nil) }
            completion(result)
            inbox.trim()
        }
    }

    /// Gives each cursor with its backlog. It gives up without a word once `isWanted` is false.
    package func list(
        continuing earlier: BacklogCount? = nil, isWanted: @escaping () -> Bool,
        completion: @escaping (Result<[(cursor: Cursor, behind: Int)], StoreError>) -> Void
    ) {
        storage.read { store throws(StoreError) in
            if let earlier { return try store.cursors.continueCount(earlier) }
            return try store.cursors.startCount()
        } completion: { [self] (result: Result<BacklogCount, StoreError>) in
            guard isWanted() else { return }
            guard case .success(let count) = result, !count.isDone else {
                return completion(result.map(\.backlogs))
            }
            list(continuing: count, isWanted: isWanted, completion: completion)
        }
    }

    private func noteChange(of name: Label, to cursor: Cursor?) {
        all[name] = cursor
        endWarning(of: name)
        onChange?()
    }

    private func endWarning(of name: Label) { runtime.health.clear(.inboxFull, about: name.text) }
}
