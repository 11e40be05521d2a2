import Mesh
import Model
import Runtime
import Session

/// A client that listens for streams.
package protocol StreamClient: AnyObject {
    var isBacklogged: Bool { get }
    func offer(_ stream: Stream)
}

/// Named byte streams: who listens, which streams there are, and how the last ones ended.
package final class Streams {
    struct Listener {
        let client: any StreamClient
        let audience: Audience
    }

    package static let maxCount = 512
    private static let rememberedOutcomes = 1024

    private let loop: any EventLoop
    private var listeners: [Label: Listener] = [:]
    private var streams: [String: Stream] = [:]
    private var outcomes: [String: Stream.Outcome] = [:]
    private var outcomeOrder = Queue<String>()

    init(loop: any EventLoop) { self.loop = loop }

    package subscript(id: String) -> Stream? { streams[id] }

    package func outcome(of id: String) -> Stream.Outcome? { outcomes[id] }

    /// Returns false if the name is taken, or too many are.
    package func add(_ client: any StreamClient, for name: Label, audience: Audience) -> Bool {
        guard listeners[name] == nil, listeners.count < Self.maxCount else { return false }
        listeners[name] = Listener(client: client, audience: audience)
        return true
    }

    package func removeListener(for name: Label) {
        let client = listeners.removeValue(forKey: name)?.client
        for stream in streams.values where stream.isOffered && stream.listener?.client === client {
            stream.abort(.noListener)
        }
    }

    /// Returns nil if there are too many streams. `onAccept` is called once a listener there has accepted.
    package func open(_ name: Label, to peer: Peer, onAccept: @escaping (Stream) -> Void) -> Stream? {
        var fields = Fields()
        fields.add(1, text: name.text)
        guard streams.count < Self.maxCount,
            let channel = peer.multiplexer?.open(.stream, header: fields.encoded)
        else { return nil }
        let stream = add(channel, name: name, peer: peer, listener: nil)
        channel.onChange = { [weak stream] in
            guard let stream else { return }
            if !stream.channel.incoming.isEmpty {
                stream.channel.consume(1)
                stream.peerKnowsFailedEnd = peer.supports(.failedEnd)
                onAccept(stream)
            } else if let reason = stream.channel.failure
                ?? (stream.channel.hasPeerEnded ? .protocolError : nil)
            {
                stream.channel.abort(reason)
                stream.end(failure: .theirs(reason))
            }
        }
        return stream
    }

    func accept(_ channel: Channel, from peer: Peer) {
        guard let name = try? Label(Fields(reading: channel.header[...]).text(1)) else {
            return channel.abort(.protocolError)
        }
        if let refusal = peer.attempt(.stream(.anyone), on: name.text).refusal {
            return channel.abort(refusal)
        }
        guard let listener = listeners[name] else { return channel.abort(.noListener) }
        if let refusal = peer.may(.stream(listener.audience)).refusal { return channel.abort(refusal) }
        let quota = peer.quota
        guard streams.count < min(Self.maxCount, quota.streamsInAll), !listener.client.isBacklogged,
            streams.values.count(where: { $0.peer === peer }) < quota.openStreams, peer.readyAt <= loop.now
        else { return channel.abort(.busy) }
        peer.spend(0)
        let stream = add(channel, name: name, peer: peer, listener: listener)
        stream.peerKnowsFailedEnd = peer.supports(.failedEnd)
        channel.onChange = { [weak stream] in
            if let reason = stream?.channel.failure { stream?.end(failure: .theirs(reason)) }
        }
        listener.client.offer(stream)
    }

    /// Breaks the peer's streams that it may no longer have.
    func review(_ peer: Peer) {
        for stream in streams.values where stream.peer === peer {
            if let audience = stream.listener?.audience,
                let refusal = peer.attempt(.stream(audience), on: stream.name.text).refusal
            {
                stream.abort(refusal)
            }
        }
    }

    private func add(_ channel: Channel, name: Label, peer: Peer, listener: Listener?) -> Stream {
        let stream = Stream(name: name, peer: peer, channel: channel, listener: listener, loop: loop)
        streams[stream.id] = stream
        stream.whenEnded { [weak self, id = stream.id] in self?.remember($0, of: id) }
        return stream
    }

    private func remember(_ outcome: Stream.Outcome, of id: String) {
        streams[id] = nil
        outcomes[id] = outcome
        outcomeOrder.append(id)
        if outcomeOrder.count > Self.rememberedOutcomes, let oldest = outcomeOrder.popFirst() {
            outcomes[oldest] = nil
        }
    }
}
