import ControlClient
import ControlProtocol
import Model

/// The end of a room's part of the inbox. It holds one page at a time, however large the messages are.
struct ChatHistory {
    let client: Client
    let topic: String
    let isTrustedOnly: Bool
    let patience: Duration

    /// Shows the last `count` messages, and returns the `seq` from which to follow new ones.
    func replay(last count: Int, _ show: (JSONObject) throws -> Void) throws -> Int {
        let inbox: JSONObject = try client.call("daemon.status", patience: patience).member("inbox")
        let end: Int = try inbox.memberIfPresent("last_seq") ?? 0
        // The inbox reads only forwards, so look ever further back instead of reading all of it.
        var (found, start, span) = ([Int](), end, 256)
        while found.count < count, start > 0 {
            var earlier: [Int] = []
            let stop = start
            (start, span) = (max(0, start - span), min(span * 4, 1 << 20))
            try read(after: start, through: stop) { seq, _ in earlier.append(seq) }
            found = earlier + found
        }
        if let first = found.suffix(count).first {
            try read(after: first - 1, through: end) { try show($1) }
        }
        return end
    }

    private func read(after start: Int, through end: Int, _ body: (Int, JSONObject) throws -> Void) throws {
        var position = start
        while position < end {
            let page = try client.call(
                "message.list", ["after": position, "topic": topic], patience: patience)
            for message in try page.member("messages", as: [JSONObject].self) {
                let seq: Int = try message.member("seq")
                if seq <= end, try message.member("trusted") || !isTrustedOnly { try body(seq, message) }
            }
            guard let next = try page.nextPage(after: position) else { return }
            position = next
        }
    }
}
