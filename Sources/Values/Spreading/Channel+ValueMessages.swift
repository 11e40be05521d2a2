import Replication
import Session

extension Channel {
    func write(_ message: ValueMessage) { write(message.encoded[...]) }

    /// The next whole message, if one has come. Types that a later release has added are passed over.
    func readValueMessage() throws(ProtocolViolation) -> (message: ValueMessage, bytes: Int)? {
        while let count = try ValueMessage.byteCount(of: incoming) {
            guard count <= incoming.count else {
                reserve(count)
                break
            }
            let message = try ValueMessage.read(incoming.prefix(count))
            consume(count)
            if let message { return (message, count) }
        }
        return nil
    }
}
