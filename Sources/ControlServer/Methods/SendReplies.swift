import ControlProtocol
import Mesh
import Messaging
import Model

/// Answers the requests behind one group of a batch.
final class SendReplies {
    /// By the messages' positions in the group.
    var requests: [(id: JSON?, bytes: Int)] = []

    private let leftOut: [LeftOut]
    private weak var connection: ControlConnection?
    private var lastSuccess: (outcomes: [RecipientOutcome], writer: SendReplyWriter)?
    private var lag: LaggingSends.Entry?

    init(leftOut: [LeftOut], connection: ControlConnection) {
        self.leftOut = leftOut
        self.connection = connection
    }

    func noteLag(overheadBytes: Int) -> Bool {
        lag = connection?.excuse(
            count: requests.count, bytes: requests.reduce(0) { $0 + $1.bytes }, overheadBytes: overheadBytes)
        return lag != nil
    }

    func answer(_ report: SendReport) {
        let requests = requests[report.counters.indices]
        connection?.finished(
            count: requests.count, bytes: requests.indices.reduce(0) { $0 + requests[$1].bytes })
        guard requests.contains(where: { $0.id != nil }) else { return }
        let writer = writer(for: report)
        connection?.write { output in
            for position in requests.indices {
                guard let id = requests[position].id else { continue }
                let counter = report.counters[position]
                if let writer {
                    writer.write(id: id, counter: counter, to: &output)
                } else {
                    let answer = SendReply.answer(
                        MessageID(run: report.run, counter: counter), report.outcomes, leftOut: leftOut)
                    output += DaemonLine.reply(id: id, answer.map(\.fields)).json.line
                }
            }
        }
    }

    /// Nil unless it is a success for all.
    private func writer(for report: SendReport) -> SendReplyWriter? {
        guard case .success(let outcomes) = report.result else { return nil }
        if lastSuccess?.outcomes.elementsEqual(outcomes, by: { $0.isSameSuccess(as: $1) }) != true {
            let reply = try? SendReply.answer(report.firstID, report.outcomes, leftOut: leftOut).get()
            lastSuccess = reply.map { (outcomes, SendReplyWriter(run: report.run, like: $0)) }
        }
        return lastSuccess?.writer
    }
}

extension SendReport {
    var outcomes: Result<[SendOutcome], PeerError> {
        result.map { $0.map { SendOutcome($0) } }.mapError(\.explained)
    }
}
