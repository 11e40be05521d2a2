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

    public init(_ body: Data = Data(), exitStatus: UInt8 = 0) {
        (self.body, self.exitStatus) = (body, exitStatus)
    }

    public init(_ text: String, exitStatus: UInt8 = 0) { self.init(Data(text.utf8), exitStatus: exitStatus) }

    public init(json value: some Encodable, exitStatus: UInt8 = 0) throws(PeerError) {
        self.init(try Data(encoding: value), exitStatus: exitStatus)
    }

    /// Reads the body as JSON, or fails with ``PeerError/Code/undecodable``.
    public func decode<Value: Decodable>(_ type: Value.Type = Value.self) throws(PeerError) -> Value {
        try body.decoded(as: type)
    }
}

/// What one of several recipients made of a request.
public struct PeerAnswer: Hashable, Sendable {
    /// Nil if the name fitted nobody.
    public let peerID: String?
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
