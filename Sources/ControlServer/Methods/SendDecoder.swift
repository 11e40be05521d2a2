import ControlProtocol
import Mesh
import Messaging
import Model
import Publishing

/// Decodes a client's pipelined sends into batches, by the patterns of earlier sends on its connection. A
/// line that fits none goes through the router, and the two ways differ in nothing but speed.
final class SendDecoder: LineDecoder {
    /// With more, the time goes on the body whichever way it takes.
    private static let maxLineBytes = 16 << 10
    private static let maxForms = 8

    private struct Form {
        var pattern: RequestPattern
        let options: SendOptions
        let topic: Topic
        let publishingManner: PublishingService.Manner?
    }

    /// Stands for one set of options.
    private struct Variant: Hashable {
        let form: Int
        let to: ObjectIdentifier?
    }

    /// The lines of one variant. It keeps their recipients, so that no other object takes that address.
    private struct Group {
        let to: AnyObject?
        let replies: SendReplies
        var requests: [(id: JSON?, bytes: Int)] = []
    }

    private let sending: SendService
    private let publishing: PublishingService
    private let addressing: Addressing
    /// Newest first.
    private var forms: [Form] = []

    init(sending: SendService, publishing: PublishingService, addressing: Addressing) {
        self.sending = sending
        self.publishing = publishing
        self.addressing = addressing
    }

    /// The line has passed every check, and has these options and this topic. Only once a client has sent
    /// two forms of line is it expected to vary its topics and recipients.
    func learn(_ line: ArraySlice<UInt8>, options: SendOptions, topic: Topic) {
        guard line.count <= Self.maxLineBytes, let pattern = RequestPattern(line, fixesAddress: forms.isEmpty)
        else { return }
        let form = Form(
            pattern: pattern, options: options, topic: topic, publishingManner: options.publishingManner)
        forms = [form] + forms.prefix(Self.maxForms - 1)
    }

    func take(
        from input: inout LineSplitter, room: (count: Int, bytes: Int), of connection: ControlConnection
    ) {
        sending.send { batch in decode(&input, by: &forms, into: &batch, room: room, of: connection) }
    }

    private func decode(
        _ input: inout LineSplitter, by forms: inout [Form], into batch: inout SendBatch,
        room: (count: Int, bytes: Int),
        of connection: ControlConnection
    ) {
        var total = 0
        var groups: [Group] = []
        var indices: [Variant: Int] = [:]
        var last: (variant: Variant, index: Int)?
        input.takeLines { line in
            guard batch.count < room.count, total < room.bytes, line.count <= Self.maxLineBytes else {
                return false
            }
            for form in forms.indices {
                guard let match = forms[form].pattern.match(line) else { continue }
                let topic = match.topic ?? forms[form].topic
                let subscribers = forms[form].publishingManner.map { publishing.subscribers(to: topic, $0) }
                let to: AnyObject? = subscribers ?? match.to
                let variant = Variant(form: form, to: to.map(ObjectIdentifier.init))
                let index = last?.variant == variant ? last?.index ?? 0 : indices[variant] ?? groups.count
                if index == groups.count {
                    indices[variant] = index
                    var options = forms[form].options
                    if let names = match.to?.names { options.recipients.choice = .named(names) }
                    if let ids = subscribers?.ids { options.recipients.choice = .subscribers(ids) }
                    groups.append(Group(to: to, replies: addGroup(options, in: &batch, of: connection)))
                }
                last = (variant, index)
                batch.add(match.body, topic: topic, key: match.key, to: index)
                groups[index].requests.append((match.id, line.count))
                total += line.count
                return true
            }
            return false
        }
        for group in groups { group.replies.requests = group.requests }
        connection.began(count: batch.count, bytes: total)
    }

    private func addGroup(_ options: SendOptions, in batch: inout SendBatch, of connection: ControlConnection)
        -> SendReplies
    {
        let replies = SendReplies(
            leftOut: addressing.leftOut(of: options),
            connection: connection)
        batch.addGroup(options, onLag: replies.noteLag, report: replies.answer)
        return replies
    }
}
