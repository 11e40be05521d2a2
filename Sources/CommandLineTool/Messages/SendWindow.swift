import ControlProtocol
import Model

/// The account of `send --lines`: which lines are on their way, and what became of the others.
struct SendWindow {
    /// Enough for the receiver to group its commits, yet about a second's worth at a guest's pace,
    /// so that lines do not spend their timeout in a queue.
    static let maxLines = 512
    static let maxBytes = 1 << 20
    /// How far the members of a group may part. The daemon gives each its lines at its own pace.
    private static let maxWideLines = 131_072
    private static let maxWideBytes = 16 << 20

    /// With these an unreliable line is dropped, and the next is tried.
    private static let absences: [PeerError.Name] = [.timeout, .peerUnreachable, .peerNotFound]

    private struct Line {
        /// Nil if it never left.
        let id: Int?
        let bytes: Int
        var outcome: Result<JSONObject, CallFailure>?
    }

    /// In the order of the input.
    private var lines = Queue<Line>()
    private var bytes = 0
    private var unanswered = 0
    private var hasFailed = false
    /// How many lines, from the first on with none missing, have been delivered.
    private(set) var delivered = 0
    private(set) var dropped = 0

    private let success: SendStatus
    let isWide: Bool
    /// One subscriber's failure must not keep later lines from the others.
    private let isPublished: Bool

    init(success: SendStatus = .delivered, isWide: Bool = false, isPublished: Bool = false) {
        self.success = success
        self.isPublished = isPublished
        self.isWide = isWide
    }

    var isUnreliable: Bool { success == .sent }
    var isEmpty: Bool { lines.isEmpty }
    var awaitsReplies: Bool { unanswered > 0 }

    /// Nothing follows a line that may well be refused until it has been answered: the first one,
    /// and one too large for a guest. Unreliable lines would only grow stale meanwhile.
    var hasRoom: Bool {
        guard let last = lines.last else { return true }
        return !hasFailed
            && (isUnreliable || delivered + dropped > 0 && last.bytes <= Limits.guestMessageBytes)
            && lines.count < (isWide ? Self.maxWideLines : Self.maxLines)
            && bytes < (isWide ? Self.maxWideBytes : Self.maxBytes)
    }

    /// The first failure, once every line before it has been popped.
    var failure: CallFailure? {
        if case .failure(let failure)? = lines.first?.outcome { failure } else { nil }
    }

    /// Each ID is one more than the last.
    mutating func sent(id: Int, bytes count: Int) {
        lines.append(Line(id: id, bytes: count))
        bytes += count
        unanswered += 1
    }

    /// The next line cannot be sent.
    mutating func refuse(_ failure: CallFailure) {
        lines.append(Line(id: nil, bytes: 0, outcome: .failure(failure)))
        hasFailed = true
    }

    mutating func answered(id: Int, with outcome: Result<JSONObject, CallFailure>) {
        guard let first = lines.first?.id, case let index = id - first, lines.indices.contains(index),
            lines[index].outcome == nil
        else { return }
        unanswered -= 1
        lines[index].outcome = outcome
        guard case .failure(let failure) = outcome else { return }
        if !isDrop(failure) {
            hasFailed = true
        } else if failure.outcomes.contains(where: { $0.status == .sent }) {
            lines[index].outcome = .success(failure.details)
        }
    }

    /// The result of the oldest line, if it has been delivered.
    mutating func popDelivered() -> JSONObject? {
        guard case .success(let result)? = lines.first?.outcome, let line = lines.popFirst() else {
            return nil
        }
        bytes -= line.bytes
        delivered += 1
        return result
    }

    /// Why the oldest line was dropped, if it was.
    mutating func popDropped() -> CallFailure? {
        guard let failure, isDrop(failure), let line = lines.popFirst() else { return nil }
        bytes -= line.bytes
        dropped += 1
        return failure
    }

    private func isDrop(_ failure: CallFailure) -> Bool {
        (isUnreliable && Self.absences.contains(failure.error.name))
            || (isPublished && success != .queued && !failure.outcomes.isEmpty)
    }

    /// `cause`, with where the input stopped and how much of it arrived.
    func report(stoppedBy cause: CallFailure) -> CallFailure {
        var later = 0
        var unknown = 0
        for line in lines {
            switch line.outcome {
            case .success: later += 1
            case .failure(let failure): unknown += failure.leavesDoubt ? 1 : 0
            case nil: unknown += 1
            }
        }
        let total = delivered + later
        var account = "\(total.counting("line")) \(total == 1 ? "was" : "were") \(success.rawValue)"
        if later > 0 { account += ", \(later) of them after that line" }
        if unknown > 0 { account += "; \(unknown) more may have been" }
        return CallFailure(
            PeerError(
                cause.error.name, "line \(delivered + dropped + 1): \(cause.error.message) (\(account))"),
            details: cause.details.appending([
                "line": delivered + dropped + 1, "delivered": total, "unknown": unknown,
            ]))
    }
}

extension CallFailure {
    /// Some recipient has it, or may have.
    fileprivate var leavesDoubt: Bool { outcomes.contains { $0.status != .notSent } }
}
