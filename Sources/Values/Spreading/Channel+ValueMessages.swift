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

extension Collection {
    /// Cuts it into runs, each of which ends with the element that takes its size past `bytes`.
    func runs(ofAbout bytes: Int, size: (Element) -> Int) -> [[Element]] {
        var runs: [[Element]] = []
        var used = bytes
        for element in self {
            if used >= bytes {
                runs.append([])
                used = 0
            }
            runs[runs.count - 1].append(element)
            used += size(element)
        }
        return runs
    }
}
