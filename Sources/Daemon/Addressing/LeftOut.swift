import ControlProtocol
import Model

/// The peers that a call for `all` or a group passes over because they lost their trust with a change of the
/// mesh key. That may have been meant, so it fails no call, but it may not, so the answer names them.
struct LeftOut {
    private let outcomes: [SendOutcome]

    init(_ peers: [Peer]) {
        outcomes = peers.map { SendOutcome(for: $0, status: .notSent, error: Self.reason(for: $0)) }
    }

    /// For a call that has no recipient left.
    var summary: String? {
        guard let first = outcomes.first?.error else { return nil }
        return first.message + (outcomes.count > 1 ? " (and so for \(outcomes.count - 1) more)" : "")
    }

    /// Gives an answer that has results its `left_out`, unless that would be empty.
    func added(to answer: Result<JSONObject, CallFailure>) -> Result<JSONObject, CallFailure> {
        guard !outcomes.isEmpty else { return answer }
        return answer.map(added).mapError { CallFailure($0.error, details: added(to: $0.details)) }
    }

    private func added(to fields: JSONObject) -> JSONObject {
        guard let results = try? fields.optional("results", as: [JSONObject].self) else { return fields }
        // One may have come back with the key while the call waited for its first recipient.
        let addressed = Set(results.compactMap { try? $0.optional("peer", as: PeerID.self) })
        let missed = outcomes.filter { $0.peer.map(addressed.contains) != true }
        return missed.isEmpty ? fields : fields.appending(["left_out": missed])
    }

    private static func reason(for peer: Peer) -> PeerError {
        PeerError(
            .notTrusted,
            "\(peer.label) was left out, because it has not shown the current mesh key; give it the key, "
                + "or run `sudo peerctl forget \(peer.id.short)` if it has gone for good")
    }
}
