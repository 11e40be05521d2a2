import ControlProtocol
import Model
import Store

/// The methods for named readers of the inbox.
final class CursorMethods: MethodGroup {
    let services: Services
    private lazy var acks = GroupCommit<(name: Label, seq: Int), Bool>(loop: node.loop) {
        [services] acks, done in
        let positions = Dictionary(acks, uniquingKeysWith: max)
        services.storage.write { store throws(StoreError) in
            try store.cursors.advance(positions)
        } completion: { result in
            done(result.map { known in acks.map { known.contains($0.name) } })
        }
    }

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.cursorAck, acknowledge)
        router.on(.cursorList, list)
        router.on(.cursorDelete, delete)
    }

    private func acknowledge(_ call: Call) throws {
        let (name, seq): (Label, Int) = (try call.params.required("name"), try call.params.required("seq"))
        guard seq <= services.inbox.state.lastSeq else {
            throw PeerError.invalid(
                "there is no message \(seq) yet; the last is \(services.inbox.state.lastSeq)")
        }
        acks.submit((name, seq)) { [self] in moved(name, $0, for: call) }
    }

    private func delete(_ call: Call) throws {
        let name: Label = try call.params.required("name")
        services.storage.write { store throws(StoreError) in
            try store.cursors.delete(name)
        } completion: { [self] in
            moved(name, $0, for: call)
            services.inbox.trim()
        }
    }

    private func moved(_ name: Label, _ result: Result<Bool, PeerError>, for call: Call) {
        guard let exists = call.value(of: result) else { return }
        guard exists else {
            return call.fail(
                PeerError(.notFound, "there is no cursor \(name.text.quoted); see `peerctl cursors`"))
        }
        node.health.clear(.inboxFull, about: name.text)
        call.reply()
    }

    private func list(_ call: Call) {
        services.storage.read { store throws(StoreError) in
            try store.cursors.withBacklogs()
        } completion: { result in
            let cursors = call.value(of: result)?.map { cursor, behind -> JSONObject in
                [
                    "name": cursor.name, "seq": cursor.position, "behind": behind,
                    "topics": cursor.filter.topics.map(\.text),
                    "from": cursor.filter.sender, "trusted": cursor.filter.isTrustedOnly,
                ]
            }
            call.reply(["cursors": cursors])
        }
    }
}
