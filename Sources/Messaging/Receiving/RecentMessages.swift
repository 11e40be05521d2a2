import Model
import Store

/// The newest stored messages, a commit at a time.
package struct RecentMessages {
    private var commits = Queue<(messages: [StoredMessage], bytes: Int)>()
    private var bytes = 0

    mutating func append(_ messages: [StoredMessage]) {
        guard !messages.isEmpty else { return }
        let size = messages.reduce(0) { $0 + $1.message.inboxBytes }
        commits.append((messages, size))
        bytes += size
    }

    mutating func trim(toBytes limit: Int) {
        while bytes > limit, let oldest = commits.popFirst() { bytes -= oldest.bytes }
    }

    /// Some of those that follow `seq`, starting with the very next. Empty if that one is not here.
    package func following(_ seq: Int) -> ArraySlice<StoredMessage> {
        guard let messages = commits.last(where: { $0.messages[0].seq <= seq + 1 })?.messages else {
            return []
        }
        return messages.dropFirst(seq + 1 - messages[0].seq)
    }
}
