import ControlProtocol
import Mesh
import Model

// Checks that several methods make of their parameters.

extension Recipients {
    init(_ given: RecipientParameters) throws(PeerError) {
        switch (given.to, given.isAll, given.group, given.role) {
        case (let names?, false, nil, nil):
            guard (1...Limits.namedRecipients).contains(names.count) else {
                throw .invalid("\"to\" has \(names.count) recipients; give 1 to \(Limits.namedRecipients)")
            }
            self.init(.named(names), isTrustedOnly: given.isTrustedOnly)
        case (nil, true, nil, nil): self.init(.all, isTrustedOnly: given.isTrustedOnly)
        case (nil, false, nil, let role?): self.init(.role(role), isTrustedOnly: given.isTrustedOnly)
        case (nil, false, let group?, nil): self.init(.group(group), isTrustedOnly: given.isTrustedOnly)
        default: throw .invalid("give exactly one of \"to\", \"all\" and \"group\", or else \"role\"")
        }
    }
}

func checkSize(of bytes: [UInt8], called name: String = "message", limit: Int = Limits.messageBytes)
    throws(PeerError)
{
    guard bytes.count > limit else { return }
    throw PeerError(
        .tooLarge, "the \(name) has \(bytes.count) bytes; the limit is \(ByteCount.spoken(limit))")
}

func checkTimeToLive(_ ttl: Duration?) throws(PeerError) {
    guard let ttl else { return }
    guard ttl > .zero else {
        throw .invalid("a \"ttl\" of 0 would expire at once; leave it out for no limit")
    }
}
