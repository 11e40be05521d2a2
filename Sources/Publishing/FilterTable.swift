import Model

/// The filters that peers with one view are told. It notes which interest brought each filter, so a change
/// works out anew only the interests from the first that differs.
final class FilterTable {
    /// Peers with one view get the same filters.
    struct View: Hashable {
        /// The topics on which the peer may publish to an interest that allows no guests.
        let scope: TopicScope
        /// Likewise, to one that allows them.
        let guestScope: TopicScope
        /// Nil for a peer that no interest names as a sender.
        let sender: PeerID?

        func topics(for interest: Interest) -> TopicScope {
            if let senders = interest.filter.senders {
                guard let sender, senders.contains(sender) else { return .nothing }
            }
            return interest.allowsGuests ? guestScope : scope
        }
    }

    private let view: View
    /// In the order of the interests that first asked for them.
    private var entries: [AnnouncedFilter] = []
    private var entryKeys: Set<[UInt8]> = []
    private var cursorCount = 0
    /// Where each interest's entries start.
    private var starts: [Int] = []

    init(_ interests: [Interest], view: View) {
        self.view = view
        for interest in interests { append(interest) }
    }

    var filters: Set<AnnouncedFilter> { widened.map(Set.init) ?? Set(entries) }

    /// Those of `filters`.
    var keys: Set<[UInt8]> { widenedKeys ?? entryKeys }

    /// The first `keptCount` interests must be as they were. Returns the keys that have come or gone.
    func update(to interests: [Interest], keeping keptCount: Int) -> Set<[UInt8]> {
        let widenedBefore = widenedKeys
        let start = keptCount < starts.count ? starts[keptCount] : entries.count
        var changed: Set<[UInt8]> = []
        for entry in entries[start...] {
            let key = entry.key
            changed.insert(key)
            entryKeys.remove(key)
            if entry.isCursor { cursorCount -= 1 }
        }
        entries.removeLast(entries.count - start)
        starts.removeLast(starts.count - keptCount)
        for interest in interests[keptCount...] { append(interest) }
        changed.formSymmetricDifference(Set(entries[start...].map(\.key)))

        if let widenedBefore { return widenedBefore.symmetricDifference(keys) }
        guard let widenedNow = widenedKeys else { return changed }
        let before = entryKeys.symmetricDifference(changed)
        return before.symmetricDifference(widenedNow)
    }

    private var isPastLimit: Bool { entries.count > Limits.announcedFilters }

    /// Past the limit, each kind that there is asks for everything.
    private var widened: [AnnouncedFilter]? {
        guard isPastLimit else { return nil }
        let kinds = (cursorCount > 0 ? [true] : []) + (cursorCount < entries.count ? [false] : [])
        return kinds.map { AnnouncedFilter(.everything, isCursor: $0) }
    }

    private var widenedKeys: Set<[UInt8]>? { widened.map { Set($0.map(\.key)) } }

    private func append(_ interest: Interest) {
        starts.append(entries.count)
        let scope = view.topics(for: interest)
        guard !scope.isEmpty else { return }
        let topics = interest.filter.topics
        // Past the limit only the kinds count, so the rest need not be gone through or kept.
        let isTooMany = topics.count > (isPastLimit ? 1 : Limits.announcedFilters + 1)
        let wanted: [TopicFilter] = topics.isEmpty || isTooMany ? [.everything] : topics
        for topic in wanted.flatMap(scope.covering) {
            let entry = AnnouncedFilter(isPastLimit ? .everything : topic, isCursor: interest.isCursor)
            guard entryKeys.insert(entry.key).inserted else { continue }
            entries.append(entry)
            if entry.isCursor { cursorCount += 1 }
        }
    }
}
