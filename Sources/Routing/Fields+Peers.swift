import Model
import Session

extension Fields {
    func peers(_ tag: UInt8) throws(ProtocolViolation) -> [PeerID] {
        try values(tag).map { bytes throws(ProtocolViolation) in
            guard let id = PeerID(bytes: Array(bytes)) else {
                throw ProtocolViolation("field \(tag) is no peer ID")
            }
            return id
        }
    }
}
