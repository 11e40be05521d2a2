import Mesh
import Model

/// Everything about a send but its messages.
package struct SendOptions {
    package var recipients: Recipients
    package let delivery: Delivery
    package let isQueued: Bool
    package let ttl: Duration?
    /// For a message that is not queued, it is no longer than `ttl`.
    package let timeout: Duration
    /// Tells the client connection from any other.
    package let client: Int
    /// The client has set no time of its own, so a message may wait its turn with a slow member.
    package var hasDefaultTimeout = false

    package init(
        recipients: Recipients, delivery: Delivery, isQueued: Bool, ttl: Duration?, timeout: Duration,
        client: Int
    ) {
        self.recipients = recipients
        self.delivery = delivery
        self.isQueued = isQueued
        self.ttl = ttl
        self.timeout = isQueued ? timeout : min(timeout, ttl ?? timeout)
        self.client = client
    }

    /// Whether the messages go through each recipient's `Pacer`.
    var isPaced: Bool {
        if case .named(let names) = recipients.choice, names.count == 1 { false } else { hasDefaultTimeout }
    }
}

/// Messages to send, in order. Those of one client that reach one peer by one delivery arrive in that order.
package struct SendBatch {
    struct Group {
        let options: SendOptions
        let run: Nonce
        let onLag: ((Int) -> Bool)?
        let report: (SendReport) -> Void
        /// They have no order yet.
        var records: [MessageRecord] = []
    }

    var groups: [Group] = []
    private(set) var lastCounter: UInt64
    package private(set) var count = 0

    private let runs: (direct: Nonce, queued: Nonce)

    init(runs: (direct: Nonce, queued: Nonce), lastCounter: UInt64) {
        self.runs = runs
        self.lastCounter = lastCounter
    }

    /// Returns the index, counted from 0, of a new group for messages with these options. `report` is given
    /// each of them once, and is let go of after the last, however long other groups take.
    ///
    /// `onLag` is called if one recipient has them all while another does not. It is given the memory
    /// that the group takes beyond its bodies, and says whether it counts the group from then on. It is
    /// kept as long as `report`.
    @discardableResult
    package mutating func addGroup(
        _ options: SendOptions, onLag: ((Int) -> Bool)? = nil, report: @escaping (SendReport) -> Void
    ) -> Int {
        groups.append(
            Group(
                options: options, run: options.isQueued ? runs.queued : runs.direct, onLag: onLag,
                report: report))
        return groups.count - 1
    }

    package mutating func add(_ body: consuming [UInt8], topic: consuming Topic, key: String?, to group: Int)
    {
        count += 1
        lastCounter += 1
        let id = MessageID(run: groups[group].run, counter: lastCounter)
        groups[group].records.append(
            MessageRecord(Message(id: id, topic: topic, body: body, key: key), order: 0))
    }
}

/// Some messages of a group have ended, all with the same result.
package struct SendReport {
    package let run: Nonce
    /// The counters of their IDs. The slice's indices are their positions in the group.
    package let counters: ArraySlice<UInt64>
    /// It has one outcome for each distinct recipient, and is a failure if there were none.
    package let result: Result<[RecipientOutcome], SendFailure>

    package var firstID: MessageID { MessageID(run: run, counter: counters[counters.startIndex]) }
}
