import Model

/// One entry of the table of filters that a peer keeps at another. It is all in the entry's key.
struct AnnouncedFilter: Hashable {
    let filter: TopicFilter
    /// A cursor takes only stored messages, and wants them while its machine is off.
    let isCursor: Bool

    var key: [UInt8] { [isCursor ? 1 : 0] + filter.text.utf8 }

    init(_ filter: TopicFilter, isCursor: Bool) {
        self.filter = filter
        self.isCursor = isCursor
    }

    /// A filter that cannot be read, as a later release may send, is taken to ask for everything.
    init(key: [UInt8]) {
        let text = String(validating: key.dropFirst(), as: UTF8.self)
        self.init(text.flatMap { try? TopicFilter($0) } ?? .everything, isCursor: key.first == 1)
    }
}

/// What one peer listens to.
struct Listening {
    private let subscriptions: TopicIndex
    private let cursors: TopicIndex

    init(_ filters: some Collection<AnnouncedFilter>) {
        func index(isCursor: Bool) -> TopicIndex {
            let index = TopicIndex(filters.filter { $0.isCursor == isCursor }.map(\.filter))
            return index.hasTooManyFamilies ? TopicIndex([.everything]) : index
        }
        subscriptions = index(isCursor: false)
        cursors = index(isCursor: true)
    }

    func hasSubscription(for topic: Topic) -> Bool { subscriptions.matches(topic.text) }
    func hasCursor(for topic: Topic) -> Bool { cursors.matches(topic.text) }
}

extension Set<AnnouncedFilter> {
    /// Each kind that it has asks for everything.
    var widened: Set<AnnouncedFilter> { Set(map { AnnouncedFilter(.everything, isCursor: $0.isCursor) }) }
}
