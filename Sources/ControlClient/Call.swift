import ControlProtocol

/// A method with its parameters, ready to be written.
package struct Call: Sendable, Equatable {
    /// The daemon answers it at once, and after every event that it has already written.
    package static let roundTrip = Call(Methods.daemonID)

    private let method: String
    private let params: JSONObject

    package init<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, _ parameters: Parameters = Parameters(),
        fill: (inout Parameters) -> Void = { _ in }
    ) {
        var parameters = parameters
        fill(&parameters)
        self.method = method.name
        params = parameters.fields
    }

    /// For a call that the user has written out. Null parameters are left out.
    package init(methodNamed method: String, params: JSONObject) {
        self.method = method
        self.params = params.withoutNulls
    }

    package func line(id: Int, hasDescriptor: Bool = false) -> [UInt8] {
        var params = params
        if hasDescriptor { params[Request.descriptorKey] = true.json }
        return Request(id: id.json, method: method, params: params).json.line
    }
}
