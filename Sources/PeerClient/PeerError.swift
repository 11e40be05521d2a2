public import FoundationEssentials

/// The only error that this library throws.
///
/// ```swift
/// do { try await peerd.send("hello", to: "bob") } catch where error.code == .peerNotFound { ... }
/// ```
public struct PeerError: Error, Hashable, Sendable {
    /// A stable name, as in the control protocol. Later daemons may use more, so a switch needs a default.
    public struct Code: RawRepresentable, Hashable, Sendable {
        public let rawValue: String

        public init(rawValue: String) { self.rawValue = rawValue }
    }

    /// What went wrong, for programs.
    public let code: Code
    /// The cause and what to do about it, for people. The wording may change.
    public let message: String
    /// If a send failed for any recipient, what became of each. The others keep their copies.
    public internal(set) var outcomes: [PeerOutcome] = []

    /// For your own code that fails as the library does, such as a test's stand-in.
    public init(code: Code, message: String) { (self.code, self.message) = (code, message) }
}

extension PeerError: CustomStringConvertible, LocalizedError {
    public var description: String { message }
    public var errorDescription: String? { message }
}

extension PeerError.Code {
    /// Nothing listens on the control socket, or the daemon went away.
    public static let noDaemon = Self(rawValue: "no_daemon")
    /// The calling task was cancelled.
    public static let taskCancelled = Self(rawValue: "task_cancelled")
    /// The stream was closed on this side.
    public static let closed = Self(rawValue: "closed")
    /// A path to send, or something in it, is not a readable file or folder.
    public static let unsendable = Self(rawValue: "unsendable")
    /// A message's body is not JSON of the type asked for.
    public static let undecodable = Self(rawValue: "undecodable")
    /// A reply that was to be decoded has an exit status other than 0.
    public static let requestFailed = Self(rawValue: "request_failed")
    /// The daemon's answer, or a peer's, could not be understood.
    public static let protocolError = Self(rawValue: "protocol_error")
    /// A system call failed, here or in the daemon.
    public static let systemError = Self(rawValue: "system_error")
    /// The daemon has no such method.
    public static let methodNotFound = Self(rawValue: "method_not_found")
    /// An argument is wrong, or a value could not be encoded.
    public static let invalidParams = Self(rawValue: "invalid_params")
    /// The socket is closed to this user, or the call needs root or the daemon's own user.
    public static let permissionDenied = Self(rawValue: "permission_denied")
    /// There is no such invitation, offer, cursor, file or stream.
    public static let notFound = Self(rawValue: "not_found")
    /// Nobody fits the name, or there is no recipient.
    public static let peerNotFound = Self(rawValue: "peer_not_found")
    /// The name fits several peers equally.
    public static let peerAmbiguous = Self(rawValue: "peer_ambiguous")
    /// The name now belongs to another key.
    public static let peerKeyChanged = Self(rawValue: "peer_key_changed")
    /// No address answered, or the session ended.
    public static let peerUnreachable = Self(rawValue: "peer_unreachable")
    /// The recipient's inbox has no room.
    public static let peerFull = Self(rawValue: "peer_full")
    /// The time ran out, or the daemon is frozen.
    public static let timeout = Self(rawValue: "timeout")
    /// A user or a setting said no.
    public static let declined = Self(rawValue: "declined")
    /// One side takes only trusted peers for this.
    public static let notTrusted = Self(rawValue: "not_trusted")
    /// A rule there, or here, does not allow it. Trying again is of no use.
    public static let notAllowed = Self(rawValue: "not_allowed")
    /// This machine is in no fleet.
    public static let noFleet = Self(rawValue: "no_fleet")
    /// This machine does not have the fleet's signing key.
    public static let noSigningKey = Self(rawValue: "no_signing_key")
    /// The token or the key is for another fleet.
    public static let wrongFleet = Self(rawValue: "wrong_fleet")
    /// The fleet has removed that key for good.
    public static let removed = Self(rawValue: "removed")
    /// The administrator's machine that is in reach cannot vouch for the token.
    public static let tokenUnknown = Self(rawValue: "token_unknown")
    /// As many machines as may have joined with the token.
    public static let tokenUsedUp = Self(rawValue: "token_used_up")
    /// The token's time has run out.
    public static let tokenExpired = Self(rawValue: "token_expired")
    /// The token has been withdrawn, or a machine that joined with it has been removed.
    public static let tokenWithdrawn = Self(rawValue: "token_withdrawn")
    /// Nothing there reads the live message, answers the request or listens for the stream.
    public static let noListener = Self(rawValue: "no_listener")
    /// A user on either side cancelled the transfer.
    public static let cancelled = Self(rawValue: "cancelled")
    /// What was to be cancelled has arrived, or may still.
    public static let tooLate = Self(rawValue: "too_late")
    /// The file changed while it was being sent.
    public static let sourceChanged = Self(rawValue: "source_changed")
    /// The session ended, and the bytes could not be read again.
    public static let interrupted = Self(rawValue: "interrupted")
    /// The copy differed from the source twice.
    public static let checksumMismatch = Self(rawValue: "checksum_mismatch")
    /// One end of the stream went away before it had finished.
    public static let streamBroken = Self(rawValue: "stream_broken")
    /// A value is over its limit.
    public static let tooLarge = Self(rawValue: "too_large")
    /// The outbox is full, a disk on either side is, or this machine has as many values as it may.
    public static let noSpace = Self(rawValue: "no_space")
    /// A database or a file could not be read or written.
    public static let storageFailed = Self(rawValue: "storage_failed")
    /// Too many of something are under way; try again.
    public static let busy = Self(rawValue: "busy")
    /// The daemon stopped first.
    public static let stopping = Self(rawValue: "stopping")
}
