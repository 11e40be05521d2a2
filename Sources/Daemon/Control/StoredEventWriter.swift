import ControlProtocol
import Model
import Store

/// Keeps one `MessageEventWriter` for as long as the messages fit it.
struct StoredEventWriter {
    private var current: (model: StoredMessage, writer: MessageEventWriter)?

    mutating func write(_ stored: StoredMessage, to output: inout [UInt8]) {
        let (sender, message) = (stored.sender, stored.message)
        if current?.model.isAlike(stored) != true {
            let writer = MessageEventWriter(
                run: message.id.run, from: sender.id, name: sender.name, trusted: sender.isTrusted,
                topic: message.topic.text, delivery: .stored, time: stored.time)
            current = (stored, writer)
        }
        current?.writer.write(message, seq: stored.seq, to: &output)
    }
}
