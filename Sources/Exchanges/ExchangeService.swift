import Mesh
import Model
import Runtime
import Session

package final class ExchangeService: Service {
    package let channelKinds: [Channel.Kind] = [.request, .stream]
    package let responders: Responders
    package let streams: Streams

    package init(loop: any EventLoop) {
        responders = Responders(loop: loop)
        streams = Streams(loop: loop)
    }

    package func accept(_ channel: Channel, from peer: Peer) {
        if channel.kind == .request {
            responders.accept(channel, from: peer)
        } else {
            streams.accept(channel, from: peer)
        }
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        guard case .trustChanged = event else { return }
        responders.review(peer)
        streams.review(peer)
    }
}

/// Why a request or a stream ended early.
package enum ExchangeFailure: Error {
    case unreached(ReachFailure)
    case ours(PeerError.Name)
    /// The peer gave this reason, or its session ended.
    case theirs(PeerError.Name)
}
