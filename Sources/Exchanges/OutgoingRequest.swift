import Mesh
import Model
import Runtime
import Session

/// One request to one connected peer. Keep it until it has ended.
package final class OutgoingRequest {
    package typealias Completion = (Result<Exchange.Part, ExchangeFailure>) -> Void

    private let loop: any EventLoop
    private var channel: Channel?
    private var demand: Demand?
    private var timer: Timer?
    private var completion: Completion?

    package init(
        _ body: SharedBytes, topic: Topic, to peer: Peer, deadline: Instant, loop: any EventLoop,
        completion: @escaping Completion
    ) {
        self.loop = loop
        self.completion = completion
        loop.expectEventSoon()
        channel = peer.multiplexer?.open(
            .request, header: Exchange.header(topic: topic, bodyBytes: body.bytes.count))
        channel?.onChange = { [weak self] in self?.read() }
        channel.map { Exchange.write(body, to: $0) }
        demand = Demand(peer, for: .use) { [weak self] in self?.finish(.failure(.unreached($0))) }
        timer = Timer(on: loop) { [weak self] in self?.finish(.failure(.ours(.timeout))) }
        timer?.fire(at: deadline)
    }

    package func withdraw() { finish(.failure(.ours(.cancelled))) }

    private func read() {
        do {
            guard let channel,
                let answer = try Exchange.read(
                    from: channel, limit: Limits.messageBytes, errorOutputLimit: Limits.errorOutputBytes)
            else { return }
            loop.expectEventSoon()
            finish(.success(answer))
        } catch {
            finish(.failure(.theirs(error.name)))
        }
    }

    private func finish(_ result: Result<Exchange.Part, ExchangeFailure>) {
        channel.take()?.abort(.cancelled)
        timer = nil
        demand = nil
        completion.take()?(result)
    }
}
