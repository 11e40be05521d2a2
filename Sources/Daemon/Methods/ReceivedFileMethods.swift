import ControlProtocol
import Disk
import Model
import Store

/// The methods for what is in the receive directory.
struct ReceivedFileMethods: MethodGroup {
    private typealias Place = ReceiveDirectory.Place

    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.fileList, list)
        router.on(.fileRemove, remove)
    }

    private func list(_ call: Call) throws {
        let filter = try MessageFilter(call.params, topicsKey: "topic")
        let sender = try call.params.optional("from").map(lookup.sender)
        let start = try call.params.optional("after").map(Self.place(ofToken:))
        let name = try call.params.bytes("name").map(FileName.init)
        func reply(_ entries: [ReceivedFiles.Entry], next: Place?) {
            let files = entries.filter {
                filter.matches(sender: $0.item.place.sender, isTrusted: true, topic: $0.record?.topic ?? "")
            }
            var result: JSONObject = ["files": files.map(fields), "more": next != nil]
            if let next { result.append("next", Self.token(of: next).json) }
            call.reply(result)
        }
        guard let name else {
            call.holdConnection()
            return services.received.list(after: start, from: sender) { result in
                if let page = call.value(of: result) { reply(page.entries, next: page.next) }
            }
        }
        guard let sender else { throw PeerError.invalid("\"name\" needs \"from\"") }
        call.holdConnection()
        services.received.find(Place(sender: sender, name: name)) { result in
            if let entry = call.value(of: result) { reply(entry.map { [$0] } ?? [], next: nil) }
        }
    }

    private func remove(_ call: Call) throws {
        let place = Place(
            sender: try lookup.sender(call.params.required("from")),
            name: try FileName(call.params.requiredBytes("name")))
        services.received.remove(place, seq: try call.params.optional("seq")) { result in
            let missing = PeerError(.notFound, "there is no file \(place.name) from that peer")
            call.finish(with: result.flatMap { $0 ? .success([:]) : .failure(missing) })
        }
    }

    private func fields(of entry: ReceivedFiles.Entry) -> JSONObject {
        let (place, record) = (entry.item.place, entry.record)
        var fields: JSONObject = [
            "from": place.sender, "peer_name": roster.peers[place.sender]?.record.name?.text ?? "",
            "folder": entry.item.isFolder, "topic": record?.topic ?? "",
        ]
        if let record { fields = fields.appending(["seq": record.seq, "id": record.id.description]) }
        fields.appendBytes(place.name.bytes, as: "name")
        fields.appendBytes((record?.sentName ?? place.name).bytes, as: "sent_name")
        fields.appendBytes(services.received.directory.path(of: place.name, from: place.sender), as: "file")
        return fields
    }

    private static func token(of place: Place) -> String {
        "\(place.sender)/\(Base64.encode(place.name.bytes))"
    }

    private static func place(ofToken token: String) throws(PeerError) -> Place {
        guard let (id, text) = token.cut(at: "/"), let sender = PeerID(id), let name = Base64.decode(text)
        else {
            throw .invalid("\"after\" is not the \"next\" of an earlier page")
        }
        return Place(sender: sender, name: try FileName(name))
    }
}
