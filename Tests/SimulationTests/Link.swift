import Model
import Session

/// Frames over a socket: first the greeting, and then a session's. Its socket keeps it.
final class Link {
    let id: LinkID
    unowned let socket: Socket
    unowned let daemon: Daemon
    /// Our hello has gone, so the other side may choose this link.
    private(set) var hasGreeted = false
    private(set) var hello: Hello?

    private weak var dialler: Dialler?
    private weak var contact: Contact?
    private var decoder = FrameDecoder()
    private var isClosed = false
    private var isFlushDue = false

    init(on socket: Socket, daemon: Daemon, dialler: Dialler?) {
        (id, self.socket, self.daemon, self.dialler) = (daemon.nextLinkID(), socket, daemon, dialler)
        socket.open(for: self)
        socket.send(.key(daemon.machine.identity))
        daemon.after(daemon.world.setup.linkTimeout / 3) { [unowned self] in
            if contact == nil { fail() }
        }
        daemon.after(.seconds(10)) { [unowned self] in if hello == nil { fail() } }
    }

    func receive(_ segment: Socket.Segment) {
        switch segment {
        case .key(let identity): proved(identity)
        case .end: fail()
        case .bytes(let bytes):
            decoder.append(bytes)
            do {
                while !isClosed, let frame = try decoder.next() { receive(frame) }
            } catch {
                daemon.world.fail(.protocolKept, "\(daemon) cannot decode link \(id): \(error)")
            }
            contact?.settle([])
        }
    }

    func wake() {
        guard !isFlushDue else { return }
        isFlushDue = true
        daemon.after(.zero) { [unowned self] in
            isFlushDue = false
            flush()
        }
    }

    func close(reason: PeerError.Name? = nil) {
        isClosed = true
        if let reason, socket.isOpen { socket.send(Frame.close(reason).encoded) }
        socket.close(isOrderly: reason != nil)
    }

    func fail(_ outcome: DialOutcome = .failed) {
        guard !isClosed else { return }
        close()
        guard hello != nil, let contact else {
            dialler?.finished(self, outcome)
            return
        }
        daemon.world.log("\(contact) loses link \(id)")
        contact.settle(contact.session.linkLost(id, now: daemon.now))
    }

    private func proved(_ identity: Int) {
        guard let peer = daemon.contacts.first(where: { $0.identity == identity }),
            dialler == nil || dialler === peer.dialler
        else { return fail(.wrongKey) }
        contact = peer
        guard let dialler else { return }
        dialler.answered(by: self)
        greet()
    }

    private func greet() {
        hasGreeted = true
        socket.send(Frame.hello(daemon.hello).encoded)
    }

    private func receive(_ frame: Frame) {
        guard let contact else { return }
        guard hello == nil else {
            daemon.world.log("\(contact) reads \(frame.summary) on link \(id)")
            return contact.perform(contact.session.receive(frame, on: id, now: daemon.now))
        }
        guard case .hello(let theirs) = frame else { return fail() }
        hello = theirs
        if !hasGreeted { greet() }
        contact.attach(self, hello: theirs)
        dialler?.finished(self, .connected)
    }

    private func flush() {
        guard let contact else { return }
        let limit = daemon.world.setup.writeBytes
        var output: [UInt8] = []
        while socket.hasRoom, output.count < 16 << 10,
            case let more = contact.session.output(for: id, limit: limit), !more.isEmpty
        {
            output += more
        }
        guard !output.isEmpty else { return }
        socket.send(output)
        contact.settle([])
        wake()
    }
}

extension Frame {
    fileprivate var summary: String {
        guard case .numbered(.data(let channel, let bytes)) = self else { return "\(self)" }
        return "\(bytes.count) bytes of channel \(channel)"
    }
}
