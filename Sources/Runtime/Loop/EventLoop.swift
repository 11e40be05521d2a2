import Linux
import Model

/// Time, chance and waiting. A loop, and everything that is attached to it, belongs to one thread.
package protocol EventLoop: AnyObject {
    var now: Instant { get }
    /// The wall clock, which may jump.
    var date: Timestamp { get }
    /// Differs after each boot, so it says whether two readings of `now` can be compared. Empty if unknown.
    var bootID: String { get }

    /// Outside the simulation, these are fit for secrets.
    func randomBits() -> UInt64

    /// Runs `work` once the current event has been handled. That is the place to send in one write all that
    /// the event produced, and to call back without re-entering the caller.
    func afterThisEvent(_ work: @escaping () -> Void)

    /// Says that a call has just passed, whose answer or successor may be only microseconds away.
    func expectEventSoon()

    func makeAlarm(_ handler: @escaping () -> Void) -> any Alarm

    func watch(_ descriptor: FileDescriptor, for interest: Readiness, handler: @escaping (Readiness) -> Void)
        throws(SystemError) -> any Watch

    func makeWorker<State>(state: sending State) throws(SystemError) -> any Worker<State>
}

/// The loop's side of a `Timer`. It calls its handler once for each time that is set, for
/// as long as it is kept.
package protocol Alarm: AnyObject {
    /// Nil cancels.
    func set(_ deadline: Instant?)
}

package struct Readiness: OptionSet, Sendable {
    // These are the values of both poll(2) and epoll(7).
    package static let readable = Readiness(rawValue: 1)
    package static let writable = Readiness(rawValue: 4)
    /// An error or a hang-up, which is reported whether it was asked for or not.
    package static let broken = Readiness(rawValue: 8 | 16)

    package let rawValue: UInt32

    package init(rawValue: UInt32) { self.rawValue = rawValue }
}

/// Calls its handler while a descriptor is ready, for as long as it is kept.
package protocol Watch: AnyObject {
    var interest: Readiness { get set }
    /// Silences even `broken`.
    var isPaused: Bool { get set }
}

/// Owns `State` and runs jobs on it in order, so that the loop never waits for a disk. Callers bound how
/// many jobs they have waiting.
package protocol Worker<State>: AnyObject {
    associatedtype State

    /// `completion` runs on the loop, and never before this returns.
    func run<Value: Sendable>(
        _ job: @escaping @Sendable (State) -> Value, completion: @escaping (Value) -> Void)

    /// Runs the job ahead of any that wait, and blocks the loop for it.
    func runNow<Value: Sendable>(_ job: @Sendable (State) -> Value) -> Value
}

extension EventLoop {
    package func expectEventSoon() {}

    package func randomNonce() -> Nonce { Nonce(max(1, randomBits())) }

    /// From 0 up to 1.
    package func jitter() -> Double { Double(randomBits() >> 11) / 0x1p53 }

    package func randomElement<Items: Collection>(of items: Items) -> Items.Element? {
        items.isEmpty ? nil : items.dropFirst(Int(randomBits() % UInt64(items.count))).first
    }

    /// For something that waits for a user. It is random, so that an answer meant for something from before a
    /// restart fits nothing now.
    package func randomPendingID() -> String { String(randomNonce().description.suffix(8)) }
}
