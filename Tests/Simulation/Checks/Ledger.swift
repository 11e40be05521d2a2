import ControlProtocol
import Model

/// Something that a user has sent, with all that was said of it and all that became of it.
final class Parcel: CustomStringConvertible {
    enum Kind {
        case storedMessage, queuedMessage, liveMessage, unreliableMessage, file, queuedFile, request, stream
    }

    let number: Int
    let kind: Kind
    /// It starts with the `tag` and a space.
    let content: [UInt8]
    let sender: Machine
    let incarnation: Int
    let recipients: [Machine]
    let time: Instant
    let timeout: Duration
    var ttl: Duration?
    /// The same for the messages of one connection, which keep their order. The queue has none.
    var series: Int?
    /// These two are by the recipient's index. A status is missing if the daemon ended before it answered.
    var statuses: [Int: SendStatus] = [:]
    var arrivals: [Int: Int] = [:]
    /// A cancellation has been asked for, and may have worked.
    var mayBeDropped = false
    private(set) var wasCancelledByUser = false
    /// A cancellation was said to have kept it from arriving.
    private(set) var isCancelled = false

    init(
        number: Int, kind: Kind, bytes: Int, sender: Machine, recipients: [Machine], time: Instant,
        timeout: Duration
    ) {
        self.number = number
        self.kind = kind
        self.sender = sender
        self.recipients = recipients
        self.time = time
        self.timeout = timeout
        incarnation = sender.incarnation
        content =
            Array("p\(number) ".utf8)
            + (0..<bytes).map { UInt8(truncatingIfNeeded: 97 + ($0 / 7 + number) % 23) }
    }

    var tag: String { "p\(number)" }
    var description: String { "\(kind) \(tag) from \(sender.name)" }

    /// Returns `mayBeDropped` as it was.
    func beginCancelling() -> Bool {
        defer { mayBeDropped = true }
        wasCancelledByUser = true
        return mayBeDropped
    }

    func noteCancelled() {
        Tally.count(.cancellations)
        isCancelled = true
    }
}

/// Sets what arrives against what was sent.
final class Ledger {
    private struct Line: Hashable {
        let sender: Int
        let incarnation: Int
        let recipient: Int
        let kind: Parcel.Kind
        let series: Int?
    }

    private(set) var parcels: [Parcel] = []
    var areClocksTrue = true
    var isMember: (Machine) -> Bool = { _ in true }
    /// Whether a stranger may send messages without anybody's consent.
    var areGuestsWelcome = false

    private let scheduler: Scheduler
    private var consents: [Int: Set<PeerID>] = [:]
    private var lastArrivals: [Line: Int] = [:]

    init(scheduler: Scheduler) { self.scheduler = scheduler }

    func add(
        _ kind: Parcel.Kind, bytes: Int, from sender: Machine, to recipients: [Machine], timeout: Duration
    ) -> Parcel {
        let parcel = Parcel(
            number: parcels.count, kind: kind, bytes: bytes, sender: sender, recipients: recipients,
            time: scheduler.now,
            timeout: timeout)
        parcels.append(parcel)
        return parcel
    }

    func noteConsent(of machine: Machine, to peer: PeerID) {
        consents[machine.index, default: []].insert(peer)
    }

    /// Call it for the messages of each delivery in the order in which they came.
    func noteArrival(of message: ReceivedMessage, at machine: Machine) {
        let parcel = noteArrival(
            of: message.body, from: message.from, isTrusted: message.trusted, at: machine)
        if let ttl = parcel.ttl, areClocksTrue,
            message.time > VirtualLoop.date(at: parcel.time + ttl + machine.settings.grace + .seconds(30))
        {
            Verdict.broke(.successIsTrue, "\(parcel) arrived long after it had expired")
        }
        // A message that waits for one recipient's name does not hold up later ones for another.
        guard parcel.kind != .unreliableMessage, parcel.recipients.count == 1 || parcel.kind != .queuedMessage
        else { return }
        let line = Line(
            sender: parcel.sender.index, incarnation: parcel.incarnation, recipient: machine.index,
            kind: parcel.kind, series: parcel.series)
        if let last = lastArrivals.updateValue(parcel.number, forKey: line),
            parcels[last].time > parcel.time || (parcels[last].time == parcel.time && last > parcel.number)
        {
            Verdict.broke(.successIsTrue, "\(parcel) reached \(machine.name) after p\(last)")
        }
    }

    @discardableResult
    func noteArrival(of content: [UInt8], from sender: PeerID, isTrusted: Bool, at machine: Machine) -> Parcel
    {
        guard let parcel = parcel(starting: content), parcel.content == content else {
            Verdict.broke(
                .successIsTrue,
                "\(machine.name) has something that nobody sent: \(content.prefix(20).escaped)")
        }
        guard parcel.sender.id == sender, parcel.recipients.contains(where: { $0 === machine }),
            isTrusted == isMember(parcel.sender)
        else {
            Verdict.broke(
                .peerIsItsKey,
                "\(parcel) reached machine \(machine.index) from \(sender), trusted: \(isTrusted)")
        }
        if !isMember(parcel.sender) { checkGuest(parcel, at: machine) }
        parcel.arrivals[machine.index, default: 0] += 1
        if parcel.arrivals[machine.index] != 1 {
            Verdict.broke(.successIsTrue, "\(parcel) reached \(machine.name) twice")
        }
        return parcel
    }

    /// A stream that broke may have brought any first part of its bytes.
    func noteStream(_ bytes: [UInt8], from caller: Caller, at machine: Machine) {
        let isPart =
            bytes.isEmpty
            || parcel(starting: bytes).map {
                $0.content.count > bytes.count && $0.content.starts(with: bytes)
            } == true
        if !isPart { noteArrival(of: bytes, from: caller.from, isTrusted: caller.trusted, at: machine) }
    }

    /// Call it once nothing more can arrive.
    func settle() {
        for parcel in parcels {
            for recipient in parcel.recipients {
                let status = parcel.statuses[recipient.index]
                let hasArrived = parcel.arrivals[recipient.index] != nil
                let isOwed =
                    status == .queued && parcel.ttl == nil && !parcel.mayBeDropped && isMember(parcel.sender)
                if hasArrived ? status == .notSent || parcel.isCancelled : status == .delivered || isOwed {
                    Verdict.broke(
                        .successIsTrue,
                        "\(parcel) was \(parcel.isCancelled ? "cancelled" : status?.rawValue ?? ""), and \(recipient.name) "
                            + (hasArrived ? "has it" : "lacks it"))
                }
            }
        }
    }

    private func parcel(starting bytes: [UInt8]) -> Parcel? {
        let number = Int(String(decoding: bytes.dropFirst().prefix(8).prefix { $0 != 32 }, as: UTF8.self))
        return number.flatMap { parcels.indices.contains($0) ? parcels[$0] : nil }
    }

    private func checkGuest(_ parcel: Parcel, at machine: Machine) {
        Tally.count(.guestArrivals)
        let hasConsent = consents[machine.index]?.contains(parcel.sender.id) == true
        let isAllowed =
            switch parcel.kind {
            case .request, .stream: false
            case .file, .queuedFile: hasConsent
            default: hasConsent || areGuestsWelcome
            }
        if !isAllowed { Verdict.broke(.peerIsItsKey, "\(machine.name) took \(parcel), which is a stranger") }
    }
}
