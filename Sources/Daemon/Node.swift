import Model
import Security
import Session
import Settings
import Systemd

/// This daemon as its services see it: who it is, how it is set up, and where they report.
final class Node {
    let loop: EventLoop
    let log: Log
    let id: PeerID
    let tls: TLSContext
    let run = Nonce.random()
    let events = EventHub()
    let health: Health
    let farewells: Farewells
    var settings: Settings
    /// Where we really listen.
    var port: UInt16 = 0
    var interfaces = InterfaceTable()
    /// False while the daemon stops or the machine sleeps: no link is made then.
    var isAwake = true
    private var linkCount = 0

    init(loop: EventLoop, log: Log, identity: Identity, settings: Settings) throws(SecurityError) {
        (self.loop, self.log, id, self.settings) = (loop, log, identity.id, settings)
        tls = try TLSContext(identity: identity)
        health = Health(loop: loop, log: log, events: events)
        farewells = Farewells(loop: loop)
    }

    var now: Instant { loop.now }
    var profile: Profile { Profile(name: settings.name, port: port, info: settings.info) }
    var hello: Hello { Hello(service: settings.service, run: run, profile: profile) }

    func nextLinkID() -> LinkID {
        linkCount += 1
        return linkCount
    }
}
