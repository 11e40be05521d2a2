import ControlProtocol
import Linux
import Model
import Runtime

/// The programs that run beside a daemon: a watcher, a responder, a listener for streams, and a user who
/// answers. They hold a value while they run.
final class Residents {
    static let topic = "echo"
    static let heldKey = "alive"

    private let machine: Machine
    private let world: World
    private var readers: [any Watch] = []

    init(on machine: Machine, world: World) {
        self.machine = machine
        self.world = world
        machine.onStart = { [weak self] in self?.start() }
    }

    private func start() {
        guard let client = machine.connect(isKept: true) else { return }
        client.onEvent = { [weak self, weak client] type, fields in
            if let client { try self?.handle(type, fields, on: client) }
        }
        world.values.noteStart(of: machine, isFromBackup: machine.isFromBackup)
        machine.isFromBackup = false
        client.call(Methods.eventSubscribe) { $0.types = ["*", EventType.value.rawValue] }
        client.call(Methods.valueSet) {
            $0.key = Self.heldKey
            $0.body = Array("\(machine.incarnation)".utf8)
            $0.isHeld = true
        }
        client.call(Methods.requestListen) { $0.topic = Self.topic }
        client.call(Methods.streamListen) { $0.name = Verdict.require { try Label(Self.topic) } }
    }

    private func handle(_ type: EventType, _ fields: JSONObject, on client: Client) throws {
        switch type {
        case .message:
            let message = try ReceivedMessage(fields: fields)
            if let sender = world.machines.first(where: { $0.id == message.from }),
                sender !== machine, message.delivery != .unreliable,
                world.subnet.path(sender.index, machine.index).streamStalls > 0
            {
                Tally.count(.arrivalsPastStalledStreams)
            }
            if message.delivery != .stored { world.ledger.noteArrival(of: message, at: machine) }
        case .value, .valueGone:
            let value = try ValueSummary(fields: fields)
            if value.from != machine.id, [value.from, machine.id].contains(world.stranger?.id) {
                Verdict.broke(.peerIsItsKey, "\(value.key) has passed between \(machine.name) and a stranger")
            }
            if !value.isHeld {
                world.values.note(value, isGone: type == .valueGone, seenBy: machine)
            } else if type == .valueGone {
                Tally.count(.heldValuesGone)
            }
        case .request:
            let request = try IncomingRequest(fields: fields)
            world.ledger.noteArrival(
                of: request.body, from: request.caller.from, isTrusted: request.caller.trusted, at: machine)
            client.call(Methods.requestReply) {
                $0.id = request.caller.id
                $0.body = request.body + machine.id.bytes
            }
        case .streamIncoming: accept(try IncomingStream(fields: fields).caller, on: client)
        case .invitation:
            let invitation = try Pending(fields: fields)
            if invitation.invitation?.isPending == true {
                answer(invitation.id, about: invitation.from, on: client)
            }
        case .transferOffered:
            let offer = try TransferSummary(fields: fields)
            if offer.direction == .receive { answer(offer.id, about: offer.peer, on: client) }
        case .peerState where try PeerReply(fields: fields).peer.path == "relay":
            Tally.count(.relayedSessions)
        default: break
        }
    }

    private func answer(_ id: String, about peer: PeerID, on client: Client) {
        let isAccepted = world.scheduler.chance(0.5)
        if isAccepted { world.ledger.noteConsent(of: machine, to: peer) }
        Tally.count(.questionsAnswered)
        client.call(isAccepted ? Methods.pendingAccept : Methods.pendingDecline) { $0.id = id }
    }

    /// Reads the stream to its end, and writes nothing.
    private func accept(_ caller: Caller, on client: Client) {
        let (ours, theirs) = Client.socketPair()
        ours.shutDownWriting()
        client.call(Methods.streamAccept, passing: theirs) {
            $0.id = caller.id
            $0.endpoint.hasDescriptor = true
        }
        var received: [UInt8] = []
        let index = readers.count
        readers.append(
            world.users.watch(ours, for: .readable) { [self] _ in
                guard let bytes = Verdict.require({ try ours.read(upTo: 256 << 10) }) else { return }
                received += bytes
                guard bytes.isEmpty else { return }
                readers[index].isPaused = true
                world.ledger.noteStream(received, from: caller, at: machine)
            })
    }
}
