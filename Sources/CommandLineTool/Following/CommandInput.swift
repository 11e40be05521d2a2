import ControlClient
import ControlProtocol
import Linux
import Model

/// What a command is told of the event that it is run for.
struct CommandInput {
    let type: String
    /// Nil if the event is about no peer, as a warning is.
    let sender: PeerID?
    /// A message's or a request's body, and for any other event its line of JSON.
    let body: [UInt8]
    /// The path of a file that has arrived, or empty.
    let file: [UInt8]
    private let name: String
    private let isTrusted: Bool
    private let details: [String: String?]

    init(_ event: JSONObject) throws(CallFailure) {
        type = try event.member("type")
        let peer = try? event.optional("peer", as: JSONObject.self)
        let keys = type.hasPrefix("transfer.") ? ("peer", "peer_name") : (peer == nil ? "from" : "id", "name")
        sender = try (peer ?? event).memberIfPresent(keys.0)
        name = try sender == nil ? "" : (peer ?? event).memberIfPresent(keys.1) ?? ""
        file = try event.bytesIfPresent("file") ?? []
        isTrusted = try (peer ?? event).memberIfPresent("trusted") ?? false
        do {
            body = try type == "message" || type == "request" ? event.requiredBytes("body") : event.json.line
        } catch {
            throw .unreadable(error.message)
        }
        func text(_ key: String) -> String? {
            event.withoutNulls[key].map { (try? String(json: $0)) ?? $0.text }
        }
        details = [
            "PEERD_TOPIC": text("topic"), "PEERD_ID": text("id"), "PEERD_DELIVERY": text("delivery"),
            "PEERD_SEQ": text("seq"),
        ]
    }

    var isFromGuest: Bool { sender != nil && !isTrusted }

    /// `bob (k5qm2xwa)`.
    var senderLabel: String? { sender?.label(name: name) }

    /// `message 12 from bob (k5qm2xwa)`.
    var title: String {
        let subject = variables["PEERD_SEQ"].flatMap { $0.isEmpty ? nil : "\(type) \($0)" }
        return (subject ?? "the \(type)") + (senderLabel.map { " from \($0)" } ?? "")
    }

    /// Those that do not apply are empty, so that none is inherited from an outer command.
    var variables: [String: String] {
        details.mapValues { $0 ?? "" }.merging([
            "PEERD_TYPE": type, "PEERD_FROM": sender?.description ?? "", "PEERD_NAME": name,
            "PEERD_TRUSTED": sender == nil ? "" : String(isTrusted),
        ]) { $1 }
    }
}
