import Mesh
import Model
import Runtime
import Session

/// A client that answers requests.
package protocol RequestClient: AnyObject {
    /// It has so much unread that it must be given nothing more.
    var isOverwhelmed: Bool { get }
    func ask(id: String, from peer: Peer, topic: Topic, body: [UInt8])
    func withdrawRequest(id: String)
}

/// Gives peers' requests to the clients that answer them.
package final class Responders {
    package static let maxCount = 1024

    private final class Responder {
        let topics: TopicScope
        let audience: Audience
        let client: any RequestClient
        var load = 0

        init(topics: TopicScope, audience: Audience, client: any RequestClient) {
            self.topics = topics
            self.audience = audience
            self.client = client
        }
    }

    private final class Incoming {
        enum Stage { case arriving, asked, answered }

        let peer: Peer
        let channel: Channel
        let responder: Responder
        let topic: Topic
        let takesErrorOutput: Bool
        /// The size of the request, and later of its answer.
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

    private let loop: any EventLoop
    private let run: Nonce
    private var responders: [Responder] = []
    private var open: [String: Incoming] = [:]
    /// What each peer has open, which bounds the memory that it can take.
    private var loads: [PeerID: (count: Int, bytes: Int)] = [:]
    private var counter = 0

    init(loop: any EventLoop) {
        self.loop = loop
        run = loop.randomNonce()
    }

    /// Returns false if there are too many responders.
    package func add(_ client: any RequestClient, for topics: TopicScope, audience: Audience) -> Bool {
        guard responders.count < Self.maxCount else { return false }
        responders.append(Responder(topics: topics, audience: audience, client: client))
        return true
    }

    package func remove(_ client: any RequestClient) {
        responders.removeAll { $0.client === client }
        for (id, request) in open where request.responder.client === client && request.stage != .answered {
            close(id, reason: .cancelled)
        }
    }

    /// Returns false if no such request waits for that client's answer.
    package func reply(
        to id: String, body: [UInt8], errorOutput: [UInt8], status: UInt8, from client: (any RequestClient)?
    ) -> Bool {
        guard let request = open[id], request.stage == .asked, request.responder.client === client else {
            return false
        }
        let errorOutput = request.takesErrorOutput ? errorOutput : []
        let bytes = body.count + errorOutput.count
        loads[request.peer.id]?.bytes += bytes - request.bytes
        request.stage = .answered
        request.bytes = bytes
        let answer = SharedBytes(body, claim: MemoryClaim(on: request.peer.memory))
        Exchange.write(answer, status: status, errorOutput: errorOutput, to: request.channel)
        loop.expectEventSoon()
        return true
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard let (topic, bytes) = try? Exchange.parse(header: channel.header) else {
            return channel.abort(.protocolError)
        }
        // This comes first, so that a peer learns nothing of what answers the topics that are not for it.
        if let refusal = peer.attempt(.request(.anyone), on: topic.text).refusal {
            return channel.abort(refusal)
        }
        let matching = responders.filter { $0.topics.matches(topic.text) }
        let willing = matching.filter { peer.may(.request($0.audience)) == .allowed }
        guard let responder = willing.min(by: { $0.load < $1.load }) else {
            return channel.abort(
                matching.first.flatMap { peer.may(.request($0.audience)).refusal } ?? .noListener)
        }
        let quota = peer.quota
        guard bytes <= quota.messages.bodyBytes else { return channel.abort(.tooLarge) }
        let load = loads[peer.id] ?? (0, 0)
        guard load.count < quota.openRequests, load.bytes <= Limits.messageBytes, peer.readyAt <= loop.now
        else {
            return channel.abort(.busy)
        }
        peer.spend(bytes)
        counter += 1
        let id = "\(run)-\(counter)"
        open[id] = Incoming(peer: peer, channel: channel, responder: responder, topic: topic, bytes: bytes)
        loads[peer.id] = (load.count + 1, load.bytes + bytes)
        responder.load += 1
        channel.onChange = { [weak self] in self?.advance(id) }
    }

    /// Withdraws the peer's requests that the rules no longer allow.
    func review(_ peer: Peer) {
        for (id, request) in open where request.peer === peer && request.stage == .asked {
            guard peer.attempt(.request(.anyone), on: request.topic.text) == .refused(.notAllowed) else {
                continue
            }
            request.responder.client.withdrawRequest(id: id)
            close(id, reason: .notAllowed)
        }
    }

    private func advance(_ id: String) {
        guard let request = open[id] else { return }
        let client = request.responder.client
        if request.channel.isFinished {
            if request.stage == .asked { client.withdrawRequest(id: id) }
            return close(id, reason: .cancelled)
        }
        guard request.stage == .arriving else { return }
        do {
            guard let part = try Exchange.read(from: request.channel, limit: request.bytes) else { return }
            // Requests that are withdrawn would otherwise pile up before a responder that does not read.
            guard !client.isOverwhelmed else { return close(id, reason: .busy) }
            if let refusal = request.peer.may(.request(request.responder.audience), on: request.topic.text)
                .refusal
            {
                return close(id, reason: refusal)
            }
            request.stage = .asked
            loop.expectEventSoon()
            client.ask(id: id, from: request.peer, topic: request.topic, body: part.body)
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
