import Model

/// A JSON-RPC 2.0 request. Without an `id` it gets no reply.
package struct Request: Sendable {
    package static let maxIDBytes = 1024
    /// The parameter which says that a descriptor comes with the request.
    package static let descriptorKey = "descriptor"

    package let id: JSON?
    package let method: String
    package let params: JSONObject

    package init(id: JSON?, method: String, params: JSONObject) {
        self.id = id
        self.method = method
        self.params = params
    }

    package static func isTooLong(id: JSON) -> Bool {
        switch id {
        case .string(let text), .verbatim(let text): text.utf8.count > maxIDBytes
        default: false
        }
    }

    package var json: JSON {
        var fields: JSONObject = ["jsonrpc": "2.0", "method": method, "params": params]
        fields["id"] = id
        return .object(fields)
    }
}

/// The error member of a reply.
package struct CallFailure: Error, Sendable, JSONRecord {
    package let error: PeerError
    /// What `data` holds besides `name`, such as a send's `results`.
    package let details: JSONObject

    package init(_ error: PeerError, details: JSONObject = [:]) {
        self.error = error
        self.details = details
    }

    package init(fields: JSONObject) throws(PeerError) {
        var data: JSONObject = try fields.required("data")
        error = PeerError(.init(try data.required("name", as: String.self)), try fields.required("message"))
        data["name"] = nil
        details = data
    }

    package var fields: JSONObject {
        let data: JSONObject = ["name": error.name.text]
        return ["code": code, "message": error.message, "data": data.appending(details)]
    }

    private var code: Int {
        switch error.name {
        case .parseError: -32700
        case .invalidRequest: -32600
        case .methodNotFound: -32601
        case .invalidParams: -32602
        default: -32000
        }
    }
}

/// One line from the daemon.
package enum DaemonLine: Sendable, JSONRecord {
    case reply(id: JSON, Result<JSONObject, CallFailure>)
    case event(JSONObject)

    package init(fields: JSONObject) throws(PeerError) {
        guard let id = fields["id"] else {
            self = .event(try fields.required("params"))
            return
        }
        if let failure: CallFailure = try fields.optional("error") {
            self = .reply(id: id, .failure(failure))
        } else {
            self = .reply(id: id, .success(try fields.required("result")))
        }
    }

    package var fields: JSONObject {
        switch self {
        case .reply(let id, .success(let result)): ["jsonrpc": "2.0", "id": id, "result": result]
        case .reply(let id, .failure(let failure)): ["jsonrpc": "2.0", "id": id, "error": failure]
        case .event(let params): ["jsonrpc": "2.0", "method": "event", "params": params]
        }
    }
}
