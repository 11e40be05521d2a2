import Model
import Session

/// Limits how often the log says that the rules have refused one peer.
struct RefusalLog {
    private var allowance = TokenBucket(perSecond: 1, burst: .seconds(20))
    private var unlogged = 0

    /// Nil if it is too soon for another line. The next line then counts this refusal.
    mutating func line(refusing peer: PeerLabel, _ action: Rule.Action, on topic: String, now: Instant)
        -> String?
    {
        guard allowance.readyAt <= now else {
            unlogged += 1
            return nil
        }
        allowance.spend(1, now: now)
        let others = unlogged > 0 ? " (and \(unlogged) other tries since the last such line)" : ""
        unlogged = 0
        return "refused \(peer): no rule allows it \(action.phrase(on: topic))\(others)"
    }
}
