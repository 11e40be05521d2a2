import Foundation

/// One end of a stream, between the link's task and the app's threads. It tells the stream's delegate of
/// events on the run loop that the app has chosen.
final class Pipe: @unchecked Sendable {
    /// The most that a writer may be ahead of its reader.
    static let window = 512 << 10

    private let isInput: Bool
    /// It guards all that follows.
    private let condition = NSCondition()
    private weak var owner: Stream?
    private var unread = Data()
    /// For a reader, what the writer may still send.
    private var credit = window
    private var unreturned = 0
    private var isOpen = false
    private var isClosed = false
    private var hasEnded = false
    private var failure: MCError?
    /// The timer never fires. It keeps the run loop running, as a scheduled stream does.
    private var schedule: (loop: RunLoop, mode: RunLoop.Mode, timer: Timer)?
    /// A scheduled stream stays alive, though the app does not keep it.
    private var scheduled: Stream?
    private var isEventDue = false
    private var hasToldOpening = false
    private var hasToldEnd = false

    init(isInput: Bool) { self.isInput = isInput }

    var status: Stream.Status {
        condition.withLock {
            if isClosed { return .closed }
            guard isOpen else { return .notOpen }
            return !hasEnded || !unread.isEmpty ? .open : failure == nil ? .atEnd : .error
        }
    }

    var error: MCError? { condition.withLock { unread.isEmpty ? failure : nil } }
    var isReady: Bool { condition.withLock { canProceed } }

    // MARK: The link's side

    /// False if the writer has passed its credit.
    func add(_ data: Data) -> Bool {
        change {
            credit -= data.count
            if credit >= 0 { unread.append(data) }
            return credit >= 0
        }
    }

    func grant(_ count: UInt32) {
        change { credit = min(credit + Int(min(count, UInt32(Self.window))), Self.window) }
    }

    func end(error: MCError?) { change { (hasEnded, failure) = (true, error) } }

    // MARK: The app's side

    func attach(to stream: Stream) { condition.withLock { owner = stream } }

    func open() { change { isOpen = true } }

    func close() {
        change {
            isClosed = true
            unread = Data()
            scheduled = nil
            schedule.take()?.timer.invalidate()
        }
    }

    /// Nil takes it off its run loop.
    func setSchedule(_ place: (loop: RunLoop, mode: RunLoop.Mode)?) {
        change {
            schedule.take()?.timer.invalidate()
            scheduled = nil
            guard let (loop, mode) = place, !isClosed else { return }
            scheduled = owner
            let timer = Timer(fire: .distantFuture, interval: 0, repeats: false) { _ in }
            loop.add(timer, forMode: mode)
            schedule = (loop, mode, timer)
            isEventDue = false
        }
    }

    /// Waits for bytes. It gives their count as `read` does, and how much credit to send back.
    func read(into buffer: UnsafeMutablePointer<UInt8>, limit: Int) -> (count: Int, credit: Int) {
        change {
            guard isOpen else { return (-1, 0) }
            while unread.isEmpty, !hasEnded, !isClosed { condition.wait() }
            guard !unread.isEmpty, limit > 0 else { return (isClosed || failure != nil ? -1 : 0, 0) }
            let count = min(limit, unread.count)
            unread.prefix(count).copyBytes(to: buffer, count: count)
            unread = unread.dropFirst(count)
            unreturned += count
            guard unreturned >= Self.window / 4 else { return (count, 0) }
            defer {
                // A slice keeps all that came before it.
                unread = Data(unread)
                credit += unreturned
                unreturned = 0
            }
            return (count, unreturned)
        }
    }

    /// Waits for room, and gives how many bytes may be written, as `write` does.
    func takeCredit(upTo limit: Int) -> Int {
        change {
            guard isOpen else { return -1 }
            while credit == 0, !hasEnded, !isClosed { condition.wait() }
            guard !hasEnded, !isClosed else { return isClosed || failure != nil ? -1 : 0 }
            let count = max(0, min(limit, credit, Frame.maxPayloadBytes))
            credit -= count
            return count
        }
    }

    private var canProceed: Bool {
        isOpen && !isClosed && (isInput ? !unread.isEmpty : credit > 0 && !hasEnded)
    }

    private func change<Value>(_ body: () -> Value) -> Value {
        condition.withLock {
            let value = body()
            condition.broadcast()
            if let (loop, mode, _) = schedule, isOpen, !isEventDue {
                isEventDue = true
                // A timer wakes a run loop from another thread, and `perform` does not.
                loop.add(Timer(timeInterval: 0, repeats: false) { [self] _ in tell() }, forMode: mode)
            }
            return value
        }
    }

    private func tell() {
        let (stream, events): (Stream?, [Stream.Event]) = condition.withLock {
            isEventDue = false
            guard schedule != nil else { return (nil, []) }
            var events: [Stream.Event] = hasToldOpening ? [] : [.openCompleted]
            hasToldOpening = true
            if canProceed {
                events.append(isInput ? .hasBytesAvailable : .hasSpaceAvailable)
            } else if hasEnded, !hasToldEnd {
                hasToldEnd = true
                events.append(failure == nil ? .endEncountered : .errorOccurred)
            }
            return (owner, events)
        }
        for event in events where status != .closed { stream.map { $0.delegate?.stream($0, handle: event) } }
    }
}
