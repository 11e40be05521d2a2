internal import ControlClient
internal import ControlProtocol
public import FoundationEssentials
internal import Model

/// What a responder says to a request.
public struct PeerReply: Hashable, Sendable {
    /// Up to 16 MiB.
    public let body: Data
    /// 0 for success, as for a command. Any other is still a reply, and throws nothing.
    public let exitStatus: UInt8

    /// The body, if that is UTF-8.
    public var text: String? { body.text }

    /// A reply of bytes or text.
    public init(_ body: some PeerBody = Data(), exitStatus: UInt8 = 0) {
        (self.body, self.exitStatus) = (body.peerBody, exitStatus)
    }

    /// A value as JSON, for the asker to ``decode(_:)``.
    public init(json value: some Encodable) throws(PeerError) { self.init(try Data(encoding: value)) }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``. Unless the exit status is 0,
    /// it fails with ``PeerError/Code/requestFailed`` and quotes the body.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        guard exitStatus == 0 else {
            throw PeerError(
                code: .requestFailed,
                message: "the reply has the exit status \(exitStatus): \(body.prefix(500).escaped)")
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

    init(_ fields: JSONObject) throws(CallFailure) {
        (peerID, peerName) = (try fields.memberIfPresent("peer"), try fields.member("name"))
        if let problem: Model.PeerError = try fields.memberIfPresent("error") {
            result = .failure(PeerError(problem))
        } else {
            let status = UInt8(clamping: try fields.member("exit_status", as: Int.self))
            result = .success(PeerReply(Data(try fields.bytesIfPresent("body") ?? []), exitStatus: status))
        }
    }
}
