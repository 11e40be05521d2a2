import ControlProtocol
import Model

/// The fast path of `message.send`, for a client that pipelines many with the same parameters. A line that it
/// will not take goes the usual way, and the two ways differ in nothing but speed.
final class SendShortcut {
    /// With more, the time goes on the body whichever way it takes.
    private static let maxLineBytes = 16 << 10

    private let pattern: RequestPattern
    private let destination: SendService.Destination
    private let replies: SendReplyWriter
    private let sending: SendService
    private weak var connection: ControlConnection?

    /// `call` has just been carried out, as `order`.
    init?(after call: Call, order: SendService.Order, sending: SendService) {
        guard call.connection?.hasUnreadInput == true, call.line.count <= Self.maxLineBytes,
            let destination = sending.destination(of: order), let pattern = RequestPattern(call.line)
        else { return nil }
        (self.pattern, self.destination, self.sending, connection) = (
            pattern, destination, sending, call.connection
        )
        replies = SendReplyWriter(run: destination.run, outcome: destination.success)
    }

    /// Sends the lines at the front of `input` that fit, as one burst within `room`.
    func take(from input: inout LineSplitter, room: (count: Int, bytes: Int)) {
        var (ids, bodies, sizes): ([JSON?], [[UInt8]], [Int]) = ([], [], [])
        var (total, serviceRoom) = (0, sending.room(for: destination))
        input.takeLines { line in
            guard ids.count < room.count, total < room.bytes, line.count <= Self.maxLineBytes,
                line.count + SendService.overheadBytes <= serviceRoom, let (id, body) = pattern.match(line)
            else { return false }
            ids.append(id)
            bodies.append(body)
            sizes.append(line.count)
            total += line.count
            serviceRoom -= line.count + SendService.overheadBytes
            return true
        }
        guard !ids.isEmpty else { return }

        connection?.began(count: ids.count, bytes: total)
        sending.send(bodies, to: destination) { [self, ids, sizes] indices, counter, failure in
            connection?.finished(count: indices.count, bytes: sizes[indices].reduce(0, +))
            reply(to: ids[indices], from: counter, failure: failure)
        }
    }

    private func reply(to ids: ArraySlice<JSON?>, from first: UInt64, failure: SendOutcome?) {
        connection?.write { output in
            for case (let id?, let counter) in zip(ids, first...) {
                if let failure {
                    let answer = Call.answer(to: MessageID(run: destination.run, counter: counter), [failure])
                    output += DaemonLine.reply(id: id, answer).json.line
                } else {
                    replies.write(id: id, counter: counter, to: &output)
                }
            }
        }
    }
}
