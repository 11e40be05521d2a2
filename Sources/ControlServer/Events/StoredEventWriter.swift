import ControlProtocol
import Model
import Store

/// Keeps one `MessageEventWriter` for as long as the messages fit it.
struct StoredEventWriter {
    private var current: (model: StoredMessage, writer: MessageEventWriter)?

    mutating func write(_ stored: StoredMessage, to output: inout [UInt8]) {
        if current?.model.isAlike(stored) != true {
            current = (
                stored,
                MessageEventWriter(
                    like: stored.message, from: stored.sender, delivery: .stored, time: stored.time)
            )
        }
        current?.writer.write(stored.message, seq: stored.seq, to: &output)
    }
}

extension MessageEventWriter {
    init(like message: Message, from sender: Sender, delivery: Delivery, time: Timestamp) {
        self.init(
            like: message, from: sender.id, name: sender.name, trusted: sender.isTrusted, delivery: delivery,
            time: time)
    }
}
