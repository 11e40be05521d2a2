import ControlProtocol
import Disk
import Mesh
import Model
import Store
import Transfers

/// The methods for what is in the receive directory.
final class ReceivedFileMethods: MethodGroup {
    private typealias Place = ReceiveDirectory.Place

    let context: MethodContext
    private let received: Transfers.ReceivedFiles

    init(_ received: Transfers.ReceivedFiles, _ context: MethodContext) {
        self.received = received
        self.context = context
    }

    func register(with router: Router) {
        router.on(Methods.fileList, list)
        router.on(Methods.fileRemove, remove)
    }

    private func list(_ parameters: FileListParameters, _ call: Call<FilesReply>) throws {
        let filter = try MessageFilter(topics: parameters.topics)
        let sender = try parameters.from.map { try lookup.id(of: $0) }
        let start = try parameters.after.map(Self.place(ofToken:))
        func reply(_ entries: [Transfers.ReceivedFiles.Entry], next: Place?) {
            call.reply {
                $0.files = entries.filter { filter.matches(topic: $0.record?.topic ?? "") }.map(describe)
                $0.hasMore = next != nil
                $0.next = next.map(Self.token)
            }
        }
        call.holdConnection()
        guard let name = try parameters.name.map(FileName.init) else {
            return received.list(after: start, from: sender) { result in
                if let page = call.value(of: result) { reply(page.entries, next: page.next) }
            }
        }
        guard let sender else { throw PeerError.invalid("\"name\" needs \"from\"") }
        received.find(Place(sender: sender, name: name)) { result in
            if let entry = call.value(of: result) { reply(entry.map { [$0] } ?? [], next: nil) }
        }
    }

    private func remove(_ parameters: FileRemoveParameters, _ call: Call<NoMembers>) throws {
        let place = Place(sender: try lookup.id(of: parameters.from), name: try FileName(parameters.name))
        received.remove(place, seq: parameters.seq) { result in
            guard let wasThere = call.value(of: result) else { return }
            if wasThere {
                call.reply()
            } else {
                call.fail(PeerError(.notFound, "there is no file \(place.name) from that peer"))
            }
        }
    }

    private func describe(_ entry: Transfers.ReceivedFiles.Entry) -> FilesReply.File {
        let place = entry.item.place
        return FilesReply.File {
            $0.from = place.sender
            $0.peerName =
                (roster.peers[place.sender].map(\.record.name) ?? roster.name(of: place.sender))?.text ?? ""
            $0.isFolder = entry.item.isFolder
            $0.topic = entry.record?.topic ?? ""
            $0.seq = entry.record?.seq
            $0.id = entry.record?.id.description
            $0.name = place.name.bytes
            $0.sentName = (entry.record?.sentName ?? place.name).bytes
            $0.path = received.directory.path(of: place.name, from: place.sender)
        }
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
