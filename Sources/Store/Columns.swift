import Model

// How Model's values are kept in columns.

extension Database.Value {
    static func duration(_ value: Duration?) -> Self { value.map { .integer($0.inMicroseconds) } ?? .null }

    /// Each ends in a newline, since one may be empty.
    static func filters(_ filters: some Sequence<TopicFilter>) -> Self {
        .text(filters.map { $0.text + "\n" }.joined())
    }
}

extension Database.Row {
    /// `likely` is returned if it fits, which saves working out the ID's text again.
    func peerID(_ column: Int32, probably likely: PeerID? = nil) throws(StoreError) -> PeerID {
        let bytes = blob(column)
        guard let id = likely?.bytes == bytes ? likely : PeerID(bytes: bytes) else {
            throw StoreError(.damaged, "it holds a bad peer ID")
        }
        return id
    }

    func messageID(run: Int32, counter: Int32) -> MessageID {
        MessageID(run: Nonce(bits(run)), counter: bits(counter))
    }

    func topic(_ column: Int32) throws(StoreError) -> Topic {
        do { return try Topic(text(column)) } catch { throw StoreError(.damaged, "it holds a bad topic") }
    }

    func filters(_ column: Int32) throws(StoreError) -> [TopicFilter] {
        let lines = blob(column).split(separator: 10, omittingEmptySubsequences: false).dropLast()
        do {
            return try lines.map { try TopicFilter(String(decoding: $0, as: UTF8.self)) }
        } catch {
            throw StoreError(.damaged, "it holds a bad filter")
        }
    }

    func duration(_ column: Int32) -> Duration? { isNull(column) ? nil : .microseconds(integer(column)) }

    func timestamp(_ column: Int32) -> Timestamp { Timestamp(unixMilliseconds: integer(column)) }

    func lines(_ column: Int32) -> [String] {
        blob(column).split(separator: 10).map { String(decoding: $0, as: UTF8.self) }
    }
}
