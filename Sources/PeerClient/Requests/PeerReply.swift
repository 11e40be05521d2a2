internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// What a responder says to a request.
public struct PeerReply: Hashable, Sendable {
    /// Up to 16 MiB.
    public let body: Data
    /// 0 for success, as for a command. Any other is still a reply, and throws nothing.
    public let exitStatus: UInt8
    /// What the responder says beside the body, as a command does on standard error. Up to 64 KiB.
    public let errorOutput: Data

    /// The body, if that is UTF-8.
    public var text: String? { body.text }

    /// A reply of bytes or text.
    public init(_ body: some PeerBody = Data(), exitStatus: UInt8 = 0) {
        self.init(body, exitStatus: exitStatus, errorOutput: Data())
    }

    /// The same with error output, of which the last 64 KiB are kept.
    public init(_ body: some PeerBody = Data(), exitStatus: UInt8 = 0, errorOutput: some PeerBody) {
        self.body = body.peerBody
        self.exitStatus = exitStatus
        self.errorOutput = Data(errorOutput.peerBody.suffix(Limits.errorOutputBytes))
    }

    /// A value as JSON, for the asker to ``decode(_:)``.
    public init(json value: some Encodable) throws(PeerError) { self.init(try Data(encoding: value)) }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``. Unless the exit status is 0,
    /// it fails with ``PeerError/Code/requestFailed`` and quotes the body, or with none the error output.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        guard exitStatus == 0 else {
            let words = body.isEmpty ? errorOutput : body
            throw PeerError(
                code: .requestFailed,
                message: "the reply has the exit status \(exitStatus): \(words.prefix(500).escaped)")
        }
        return try body.decoded(as: type)
    }
}

/// What one of several recipients made of a request.
public struct PeerAnswer: Hashable, Sendable {
    /// Nil if the name fitted nobody.
    public let peerID: String?
    /// Its name, or what was asked for.
    public let peerName: String
    /// Its reply, or why there was none.
    public let result: Result<PeerReply, PeerError>

    init(_ outcome: RequestOutcome) {
        peerID = outcome.peer?.description
        peerName = outcome.name
        let reply = PeerReply(
            Data(outcome.body ?? []), exitStatus: UInt8(clamping: outcome.exitStatus ?? 0),
            errorOutput: Data(outcome.errorOutput))
        result = outcome.error.map { .failure(PeerError($0)) } ?? .success(reply)
    }
}
