import Model
import Session

func makeProfile(name: String = "peer") throws -> Profile {
    try Profile(name: DisplayName(name), port: 21421, info: DiscoveryInfo(salvaging: ["room=1"]))
}

func makeHello(run: UInt64) throws -> Hello {
    Hello(service: .standard, run: Nonce(run), profile: try makeProfile())
}

func makeRecord(_ order: UInt64, run: UInt64 = 1, bytes: Int = 10, topic: Topic = .none) -> MessageRecord {
    let body = [UInt8](repeating: UInt8(truncatingIfNeeded: order), count: bytes)
    return MessageRecord(
        Message(id: MessageID(run: Nonce(run), counter: order), topic: topic, body: body), order: order)
}
