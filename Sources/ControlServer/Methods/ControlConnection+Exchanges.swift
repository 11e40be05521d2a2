import ControlProtocol
import Exchanges
import Mesh
import Model

extension ControlConnection: RequestClient, StreamClient {
    func ask(id: String, from peer: Peer, topic: Topic, body: [UInt8]) {
        write(
            .request,
            IncomingRequest {
                $0.caller = peer.caller(id: id)
                $0.topic = topic.text
                $0.body = body
            })
    }

    func withdrawRequest(id: String) { write(.requestCancelled, Identified { $0.id = id }) }

    func offer(_ stream: Stream) {
        write(
            .streamIncoming,
            IncomingStream {
                $0.caller = stream.peer.caller(id: stream.id)
                $0.stream = stream.name.text
            })
    }
}
