import Model

/// Describes the control protocol in the form that https://spec.open-rpc.org defines.
package enum OpenRPC {
    /// Those that any request can meet, whatever its method.
    private static let commonErrors: [PeerError.Name] = [
        .parseError, .invalidRequest, .methodNotFound, .invalidParams, .tooLarge, .busy, "system_error",
    ]

    /// Errors are listed by name under `x-errors`: OpenRPC's own list wants a distinct code for each.
    package static func document(of methods: [any AnyMethod]) -> OpenRPCDocument {
        var schemas = JSONObject()
        let described = methods.sorted { $0.name < $1.name }.map { describe($0, &schemas) }
        let events = EventType.allCases.map { type -> JSONObject in
            ["name": type, "summary": type.declaration.summary, "schema": type.shape.schema(&schemas)]
        }
        let info: JSONObject = [
            "title": "peerd", "version": Release.version.description,
            "description": "JSON-RPC 2.0 on a Unix socket, one object a line. An error's name is its "
                + "data.name, and a peer of a later version may give one that is not listed. If some "
                + "recipient has failed, data also has the members of the method's result. An event is the "
                + "params of a notification whose method is \"event\".",
        ]
        return OpenRPCDocument(fields: [
            "openrpc": "1.3.2", "info": info, "methods": described,
            "x-errors": commonErrors.map(\.text), "x-events": events,
            "components": ["schemas": schemas] as JSONObject,
        ])
    }

    private static func describe(_ method: any AnyMethod, _ schemas: inout JSONObject) -> JSONObject {
        // OpenRPC wants the required ones first, even where they go by name.
        let fields = method.parameterFields
        let parameters = (fields.filter(\.isRequired) + fields.filter { !$0.isRequired }).map { field in
            // Where a parameter is a list, a lone value counts as a list of one.
            let shape =
                if case .list(let item) = field.shape { Shape.either(item, field.shape) } else { field.shape }
            return [
                "name": field.name, "summary": field.summary, "required": field.isRequired,
                "schema": shape.schema(&schemas),
            ] as JSONObject
        }
        return [
            "name": method.name, "summary": method.summary, "paramStructure": "by-name", "params": parameters,
            "result": ["name": "result", "schema": method.replyShape.schema(&schemas)] as JSONObject,
            "x-errors": Set(method.errors.map(\.text)).sorted(), "x-privileged": method.access == .privileged,
            "x-access": method.access.rawValue,
        ]
    }
}
