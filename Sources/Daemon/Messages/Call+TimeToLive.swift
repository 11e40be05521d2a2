import ControlProtocol
import Model

extension Call {
    /// The `ttl` parameter of a call that sends `thing`: "message" or "file".
    func timeToLive(of thing: String) throws(PeerError) -> Duration? {
        guard let ttl: Duration = try params.optional("ttl") else { return nil }
        guard try params.optional("queue") == true else {
            throw .invalid("\"ttl\" is for a \(thing) with \"queue\"")
        }
        guard ttl > .zero else {
            throw .invalid("a \"ttl\" of 0 would expire at once; leave it out for no limit")
        }
        return ttl
    }
}
