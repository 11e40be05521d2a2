import Model
import Session

/// What a relay tells a neighbour. Each replaces whatever it last said of that peer.
package enum RouteUpdate: Equatable, Sendable {
    case offer(Route)
    case withdrawal(PeerID)

    package var destination: PeerID {
        switch self {
        case .offer(let route): route.destination
        case .withdrawal(let peer): peer
        }
    }

    package var encoded: [UInt8] {
        var fields = Fields()
        fields.add(1, bytes: destination.bytes)
        if case .offer(let route) = self {
            fields.add(2, number: 1)
            for relay in route.path.dropLast() { fields.add(3, bytes: relay.bytes) }
            if let name = route.name { fields.add(4, text: name.text) }
            for pair in route.info.pairs { fields.add(5, text: pair.text) }
        }
        var bytes: [UInt8] = []
        bytes.append(bigEndian: UInt16(fields.encoded.count))
        return bytes + fields.encoded
    }

    /// Nil, with nothing read, until a whole one is there.
    package static func read(from reader: inout ByteReader) throws(ProtocolViolation) -> RouteUpdate? {
        var ahead = reader
        guard let bytes = try? ahead.bytes(Int(ahead.uint16())) else { return nil }
        reader = ahead
        return try ProtocolViolation.reading("a route", from: bytes) { reader in
            let fields = try Fields(reading: reader.rest)
            guard let peer = try fields.peers(1).first else { throw ProtocolViolation("it leads nowhere") }
            guard try fields.flag(2) else { return .withdrawal(peer) }
            let (name, info) = (
                try? DisplayName(fields.text(4)), DiscoveryInfo(salvaging: try fields.texts(5))
            )
            return .offer(Route(via: try fields.peers(3), to: peer, name: name, info: info))
        }
    }
}
