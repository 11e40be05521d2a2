import ControlProtocol
import Model

/// The answer to a call that has several recipients.
extension Call {
    /// One result for each recipient. If any of them failed so does the call, with the results attached.
    static func answer(id: String, results: [some JSONConvertible], errors: [PeerError])
        -> Result<JSONObject, CallFailure>
    {
        let fields: JSONObject = ["id": id, "results": results]
        guard let first = errors.first else { return .success(fields) }
        let others = errors.count > 1 ? " (and \(errors.count - 1) more of \(results.count) failed)" : ""
        return .failure(CallFailure(PeerError(first.name, first.message + others), details: fields))
    }

    static func answer(to message: MessageID, _ outcomes: [SendOutcome]) -> Result<JSONObject, CallFailure> {
        answer(id: message.description, results: outcomes, errors: outcomes.compactMap(\.error))
    }
}
