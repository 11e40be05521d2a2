import ControlProtocol
import Linux
import Model

/// Turns each line from a client into a call of its method's handler, or into an error.
package final class Router {
    private typealias Route = (Request, RequestLine, ControlConnection) -> Void

    /// A parsed value takes tens of bytes however short its text.
    private static let maxValuesPerLine = 65536

    private var routes: [String: (method: any AnyMethod, run: Route)] = [:]

    init() {
        on(Methods.rpcDiscover) { [weak self] _, call in
            call.reply(OpenRPC.document(of: self?.routes.values.map(\.method) ?? []))
        }
    }

    /// The handler answers its call, now or later, or throws.
    func on<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, _ handler: @escaping (Parameters, Call<Reply>) throws -> Void
    ) {
        let run: Route = { request, line, connection in
            let call = Call<Reply>(request, line: line, connection: connection)
            do {
                switch method.access {
                case .privileged: try call.user.requirePrivilege(for: method.name)
                case .wholeMachine: try call.user.requireWholeMachine(for: method.name)
                case .anyone, .byTopic: break
                }
                let parameters = try method.parameters(from: request.params)
                if call.descriptor == nil, case .bool(true)? = request.params[Request.descriptorKey] {
                    throw Self.missingDescriptor
                }
                try handler(parameters, call)
            } catch {
                call.fail(error)
            }
            call.line = []
            call.descriptor = nil
        }
        routes[method.name] = (method, run)
    }

    /// Empties `line` once it is parsed, so that a large body is not there as line, as text
    /// and as bytes at once.
    func dispatch(_ line: inout LineSplitter.Line, from connection: ControlConnection) {
        var id = JSON.null
        do throws(PeerError) {
            guard let (json, parsed) = try Self.parse(line) else { return }
            line = .text([])
            guard let request = try Self.request(from: json, id: &id) else { return }
            if let route = routes[request.method] { return route.run(request, parsed, connection) }
            let hint = Spelling.hint(for: request.method, in: Array(routes.keys))
            AnyCall(request, line: parsed, connection: connection)
                .fail(PeerError(.methodNotFound, "there is no method \(request.method.quoted)\(hint)"))
        } catch {
            connection.write(DaemonLine.reply(id: id, .failure(CallFailure(error))).json.line)
        }
    }

    /// Nil for a blank line.
    private static func parse(_ line: LineSplitter.Line) throws(PeerError) -> (JSON, RequestLine)? {
        guard case .text(let bytes) = line else {
            throw PeerError(
                .tooLarge, "the line is over the limit of \(ByteCount.spoken(Limits.controlLineBytes))")
        }
        guard !bytes.allSatisfy({ $0 == 32 || $0 == 9 || $0 == 13 }) else { return nil }
        return (try JSON(parsingRequest: bytes, maxValues: maxValuesPerLine), RequestLine(bytes))
    }

    /// The kernel drops a descriptor that there is no room for.
    private static var missingDescriptor: PeerError {
        Process.isOutOfDescriptors
            ? PeerError(.busy, "the daemon has \(Process.descriptorLimit) descriptors open, its limit")
            : .invalid("no descriptor came with the request; send one with SCM_RIGHTS")
    }

    /// Sets `id` as soon as it is known, so that an error can carry it. Nil for a notification that cannot
    /// be carried out: only a line that is no request at all is answered without an `id` (JSON-RPC 2.0 §4.1).
    private static func request(from json: JSON, id: inout JSON) throws(PeerError) -> Request? {
        let invalid = { (cause: String) in PeerError(.invalidRequest, cause) }
        guard case .object(let fields) = json else {
            throw invalid("a request is one JSON object on one line")
        }
        switch fields["id"] {
        case let value? where Request.isTooLong(id: value):
            throw invalid("\"id\" is over the limit of \(Request.maxIDBytes) bytes")
        case .array?, .object?, .bool?: throw invalid("\"id\" must be a number or a string")
        case let value: id = value ?? .null
        }
        guard fields["jsonrpc"] ?? .string("2.0") == .string("2.0") else {
            throw invalid("\"jsonrpc\" must be \"2.0\"")
        }
        guard case .string(let method)? = fields["method"] else {
            throw invalid("\"method\" must be a string")
        }
        switch fields["params"] {
        case nil, .null?, .array([])?: return Request(id: fields["id"], method: method, params: [:])
        case .object(let params)?: return Request(id: fields["id"], method: method, params: params)
        case .array? where fields["id"] == nil: return nil
        case .array?: throw .invalid("\"params\" must be an object of named parameters")
        default: throw invalid("\"params\" must be an object of named parameters")
        }
    }
}
