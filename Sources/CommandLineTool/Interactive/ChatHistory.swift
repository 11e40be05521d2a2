import ControlClient
import ControlProtocol
import Model

/// The end of a room's part of the inbox. It holds one page at a time, however large the messages are.
struct ChatHistory {
    let client: Client
    let topic: Topic
    let isTrustedOnly: Bool

    /// Shows the last `count` messages, and returns the `seq` from which to follow new ones.
    func replay(last count: Int, _ show: (Received<ReceivedMessage>) throws -> Void) throws -> Int {
        let end = try client.call(Methods.daemonStatus).value.inbox.lastSeq
        // The inbox reads only forwards, so look ever further back instead of reading all of it.
        var found: [Int] = []
        var start = end
        var span = 256
        while found.count < count, start > 0 {
            var earlier: [Int] = []
            let stop = start
            start = max(0, start - span)
            span = min(span * 4, 1 << 20)
            try read(after: start, through: stop) { seq, _ in earlier.append(seq) }
            found = earlier + found
        }
        if let first = found.suffix(count).first {
            try read(after: first - 1, through: end) { try show($1) }
        }
        return end
    }

    private func read(
        after start: Int, through end: Int, _ body: (Int, Received<ReceivedMessage>) throws -> Void
    ) throws {
        var paging = Paging(after: start)
        while paging.hasMore, paging.after < end {
            let page = try client.call(Methods.messageList) {
                $0.after = paging.after
                $0.topics = [topic.text]
            }
            for item in try paging.take(page) {
                let message = try item.value
                if let seq = message.seq, seq <= end, message.trusted || !isTrustedOnly {
                    try body(seq, item)
                }
            }
        }
    }
}
