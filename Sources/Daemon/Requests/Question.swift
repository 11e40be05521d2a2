import ControlProtocol
import Model
import Session
import Systemd

/// One request to one connected peer.
final class Question {
    private let peer: Peer
    private let topic: Topic
    private var channel: Channel?
    private var demand: Demand?
    private var timer: Timer?
    private var completion: ((Result<Exchange.Part, PeerError>) -> Void)?

    init(
        _ body: [UInt8], topic: Topic, to peer: Peer, deadline: Instant,
        completion: @escaping (Result<Exchange.Part, PeerError>) -> Void
    ) {
        (self.peer, self.topic, self.completion) = (peer, topic, completion)
        channel = peer.session.multiplexer?.open(
            .request, header: Exchange.header(topic: topic, bodyBytes: body.count))
        channel?.onChange = { [weak self] in self?.read() }
        channel.map { Exchange.write(body, to: $0) }
        demand = Demand(peer, for: .use) { [weak self] in self?.finish(.failure($0)) }
        timer = Timer(on: peer.node.loop) { [unowned self] in
            finish(.failure(PeerError(.timeout, "\(peer.label) timed out: no answer came")))
        }
        timer?.fire(at: deadline)
    }

    func withdraw() { finish(.failure(PeerError(.cancelled, "the request was withdrawn"))) }

    private func read() {
        do {
            guard let channel,
                let answer = try Exchange.read(
                    from: channel, limit: Limits.messageBytes, errorOutputLimit: ErrorOutput.maxBytes)
            else { return }
            finish(.success(answer))
        } catch {
            finish(.failure(explain(error.name)))
        }
    }

    private func finish(_ result: Result<Exchange.Part, PeerError>) {
        channel.take()?.abort(.cancelled)
        (timer, demand) = (nil, nil)
        withExtendedLifetime(self) { completion.take()?(result) }
    }

    private func explain(_ reason: PeerError.Name) -> PeerError {
        switch reason {
        case .noListener:
            PeerError(
                reason, "nothing on \(peer.label) answers \(topic.text.quoted); run `peerctl respond` there")
        case .notTrusted:
            PeerError(
                reason,
                "\(peer.label) answers only peers that it trusts; pair with it, or give `respond` --guests there"
            )
        case .declined:
            PeerError(
                reason,
                "\(peer.label) answers \(topic.text.quoted) only for other peers; add this one to `respond`'s --from there"
            )
        case .tooLarge:
            PeerError(
                reason,
                "\(peer.label) takes \(ByteCount.spoken(Limits.guestMessageBytes)) at most from a guest")
        case .busy: PeerError(reason, "\(peer.label) has too many requests in hand; try again")
        case .cancelled:
            PeerError(.peerUnreachable, "the responder on \(peer.label) went away before it answered")
        case .peerUnreachable: PeerError(reason, "the session with \(peer.label) ended before it answered")
        default: PeerError(reason, "\(peer.label) did not answer (\(reason.text))")
        }
    }
}
