import Replication
import Session

extension Channel {
    func write(_ message: ValueMessage) { write(message.encoded[...]) }
}
