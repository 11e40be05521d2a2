import ControlClient
import ControlProtocol
import Linux
import Model

/// What a command is told of the event that it is run for.
struct CommandInput {
    /// The body of a message, a request or a value, and for any other event its line of JSON.
    let body: [UInt8]
    let subject: EventSubject
    private let header: EventHeader
    private let value: ValueSummary?

    init(_ event: DaemonEvent) throws(CallFailure) {
        header = event.header
        do { subject = try EventSubject(event: event.fields) } catch { throw .unreadable(error.message) }
        value = event.type?.isOfValues == true ? try event.fields.decoded() : nil
        switch event.type {
        case .message: body = try event.fields.decoded(as: ReceivedMessage.self).body
        case .request: body = try event.fields.decoded(as: IncomingRequest.self).body
        default: body = value?.body ?? event.fields.json.line
        }
    }

    /// The path of a file that has arrived, or empty.
    var file: [UInt8] { subject.file ?? [] }
    var isFromGuest: Bool { subject.peer != nil && !subject.isTrusted }

    /// `message 12 from bob (k5qm2xwa)`.
    var title: String {
        (header.seq.map { "\(header.type) \($0)" } ?? "the \(header.type)")
            + (value.map { " \($0.key.quoted)" } ?? "")
            + (subject.peer.map { " from \($0.label(name: subject.peerName))" } ?? "")
    }

    /// Those that do not apply are empty, so that none is inherited from an outer command.
    var variables: [String: String] {
        let values: [String: String?] = [
            "PEERD_TYPE": header.type, "PEERD_SEQ": header.seq?.description, "PEERD_ID": subject.id,
            "PEERD_TOPIC": subject.topic, "PEERD_DELIVERY": subject.delivery,
            "PEERD_FROM": subject.peer?.description, "PEERD_NAME": subject.peerName,
            "PEERD_TRUSTED": subject.peer == nil ? nil : String(subject.isTrusted),
        ]
        let ofValue = value.map { ["PEERD_KEY": $0.key, "PEERD_VERSION": $0.version.description] } ?? [:]
        return values.mapValues { $0 ?? "" }.merging(ofValue) { $1 }
    }
}
