import ControlProtocol
import Model
import Session

/// Gives peers' requests to the clients that answer them.
final class Responders {
    private static let maxResponders = 1024

    private final class Responder {
        let topic: TopicFilter
        let audience: Audience
        unowned let connection: ControlConnection
        var load = 0

        init(topic: TopicFilter, audience: Audience, connection: ControlConnection) {
            self.topic = topic
            self.audience = audience
            self.connection = connection
        }
    }

    private final class Incoming {
        enum Stage { case arriving, asked, answered }

        let peer: Peer
        let channel: Channel
        let responder: Responder
        let topic: Topic
        let takesErrorOutput: Bool
        /// Of the request, and later of its answer.
        var bytes: Int
        var stage = Stage.arriving

        init(peer: Peer, channel: Channel, responder: Responder, topic: Topic, bytes: Int) {
            self.peer = peer
            self.channel = channel
            self.responder = responder
            self.topic = topic
            self.bytes = bytes
            takesErrorOutput = peer.supports(.errorOutput)
        }
    }

    private var responders: [Responder] = []
    private var open: [String: Incoming] = [:]
    /// What each peer has open, which bounds the memory that it can take.
    private var loads: [PeerID: (count: Int, bytes: Int)] = [:]
    private var counter = 0
    private let run = Nonce.random()

    func listen(to topic: TopicFilter, for audience: Audience, on connection: ControlConnection)
        throws(PeerError)
    {
        guard responders.count < Self.maxResponders else {
            throw PeerError(.busy, "there are \(Self.maxResponders) responders already")
        }
        let responder = Responder(topic: topic, audience: audience, connection: connection)
        responders.append(responder)
        connection.isListening = true
        connection.whenClosed { [self] in
            responders.removeAll { $0 === responder }
            for (id, request) in open where request.responder === responder && request.stage != .answered {
                close(id, reason: .cancelled)
            }
        }
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard let (topic, bytes) = try? Exchange.parse(header: channel.header) else {
            return channel.abort(.protocolError)
        }
        let matching = responders.filter { $0.topic.matches(topic.text) }
        let willing = matching.filter { $0.audience.refusal(of: peer) == nil }
        guard let responder = willing.min(by: { $0.load < $1.load }) else {
            return channel.abort(matching.first?.audience.refusal(of: peer) ?? .noListener)
        }
        guard bytes <= (peer.isTrusted ? Limits.messageBytes : Limits.guestMessageBytes) else {
            return channel.abort(.tooLarge)
        }
        let load = loads[peer.id] ?? (0, 0)
        guard load.count < (peer.isTrusted ? 512 : 8), load.bytes <= Limits.messageBytes,
            peer.readyAt <= peer.node.now
        else { return channel.abort(.busy) }
        peer.spend(bytes)
        counter += 1
        let id = "\(run)-\(counter)"
        open[id] = Incoming(peer: peer, channel: channel, responder: responder, topic: topic, bytes: bytes)
        loads[peer.id] = (load.count + 1, load.bytes + bytes)
        responder.load += 1
        channel.onChange = { [unowned self] in advance(id) }
    }

    func reply(
        to id: String, body: [UInt8], errorOutput: [UInt8], status: UInt8, from connection: ControlConnection?
    ) throws(PeerError) {
        guard let request = open[id], request.stage == .asked, request.responder.connection === connection
        else {
            throw PeerError(
                .notFound, "no request with the ID \(id.quoted) waits here; its sender may have given up")
        }
        let errorOutput = request.takesErrorOutput ? errorOutput : []
        let bytes = body.count + errorOutput.count
        loads[request.peer.id]?.bytes += bytes - request.bytes
        request.stage = .answered
        request.bytes = bytes
        Exchange.write(body, status: status, errorOutput: errorOutput, to: request.channel)
    }

    private func advance(_ id: String) {
        guard let request = open[id] else { return }
        if request.channel.isFinished {
            if request.stage == .asked { request.responder.connection.write(.requestCancelled, ["id": id]) }
            return close(id, reason: .cancelled)
        }
        guard request.stage == .arriving else { return }
        do {
            guard let part = try Exchange.read(from: request.channel, limit: request.bytes) else { return }
            let peer = request.peer
            // Requests that are withdrawn would otherwise pile up before a responder that does not read.
            guard !request.responder.connection.isOverwhelmed else { return close(id, reason: .busy) }
            if let refusal = request.responder.audience.refusal(of: peer) {
                return close(id, reason: refusal)
            }
            var fields: JSONObject = [
                "id": id, "from": peer.id, "name": peer.record.name, "trusted": peer.isTrusted,
                "topic": request.topic,
            ]
            fields.appendBytes(part.body, as: "body")
            request.stage = .asked
            request.responder.connection.write(.request, fields)
        } catch {
            close(id, reason: error.name)
        }
    }

    private func close(_ id: String, reason: PeerError.Name) {
        guard let request = open.removeValue(forKey: id), let load = loads[request.peer.id] else { return }
        request.channel.abort(reason)
        request.responder.load -= 1
        loads[request.peer.id] = load.count == 1 ? nil : (load.count - 1, load.bytes - request.bytes)
    }
}
