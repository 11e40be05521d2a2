/// What the success of a send means.
package enum Delivery: String, CaseIterable, Sendable {
    case stored, live, unreliable
}

/// What became of a message or a file for one recipient.
package enum SendStatus: String, CaseIterable, Sendable {
    case delivered, sent, queued
    case notSent = "not_sent"
    /// It left, but no receipt came.
    case unknown
}

package enum TransferState: String, CaseIterable, Sendable {
    case queued, connecting, offered, running, finished, failed
}

package enum InvitationOutcome: String, CaseIterable, Sendable {
    case accepted, declined, withdrawn
}
