import ControlProtocol
import Disk
import Linux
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
        router.on(Methods.fileOpen, open)
        router.on(Methods.fileRemove, remove)
    }

    private func list(_ parameters: FileListParameters, _ call: Call<FilesReply>) throws {
        let filter = try MessageFilter(topics: parameters.topics, readBy: call.user)
        let sender = try parameters.from.map { try lookup.id(of: $0) }
        func reply(_ entries: [Transfers.ReceivedFiles.Entry], next: String?) {
            call.reply {
                $0.files = entries.filter { filter.matches(topic: $0.record?.topic ?? "") }.map(describe)
                $0.hasMore = next != nil
                $0.next = next
            }
        }
        call.holdConnection()
        guard let name = try parameters.name.map(FileName.init) else {
            return try received.list(after: parameters.after, from: sender, for: call.user.id) { result in
                if let page = call.value(of: result) { reply(page.entries, next: page.next) }
            }
        }
        guard let sender else { throw PeerError.invalid("\"name\" needs \"from\"") }
        received.find(Place(sender: sender, name: name)) { result in
            if let entry = call.value(of: result) { reply(entry.map { [$0] } ?? [], next: nil) }
        }
    }

    private func open(_ parameters: FileOpenParameters, _ call: Call<NoMembers>) throws {
        let place = try place(of: parameters.file)
        guard let socket = call.descriptor, try socket.status().isSocket else {
            throw PeerError.invalid(
                "pass one end of a socket pair, on which the file's descriptor is to come")
        }
        try socket.setNonBlocking()
        call.holdConnection()
        received.open(place, seq: parameters.file.seq, in: call.user.grants[.read]) { result in
            guard let found = call.value(of: result) else { return }
            guard let file = found else { return call.fail(Self.missing(place)) }
            guard (try? socket.send([0], passing: file)) == 1 else {
                return call.fail(
                    PeerError.invalid("the socket that came with the request takes no descriptor"))
            }
            call.reply()
        }
    }

    private func remove(_ parameters: FileRemoveParameters, _ call: Call<NoMembers>) throws {
        let place = try place(of: parameters)
        received.remove(place, seq: parameters.seq, in: call.user.grants[.read]) { result in
            guard let wasThere = call.value(of: result) else { return }
            if wasThere { call.reply() } else { call.fail(Self.missing(place)) }
        }
    }

    private func place(of parameters: FileRemoveParameters) throws -> Place {
        Place(sender: try lookup.id(of: parameters.from), name: try FileName(parameters.name))
    }

    private static func missing(_ place: Place) -> PeerError {
        PeerError(.notFound, "there is no file \(place.name) from that peer")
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
}
