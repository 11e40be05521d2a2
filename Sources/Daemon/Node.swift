import Model
import Security
import Session
import Settings
import Systemd

/// This daemon as its services see it: who it is, how it is set up, and where they report.
final class Node {
    let loop: EventLoop
    let log: Log
    private(set) var id: PeerID
    private(set) var tls: TLSContext
    private(set) var run = Nonce.random()
    /// What `CertificateFile=` holds, in DER.
    var certificates: [[UInt8]] = []
    let events = EventHub()
    let health: Health
    let farewells: Farewells
    let dialQueue: DialQueue
    var settings: Settings { didSet { meshFingerprints = settings.meshKeys.map(\.fingerprint) } }
    private(set) var meshFingerprints: [[UInt8]]
    /// Where we really listen.
    var port: UInt16 = 0
    var interfaces = InterfaceTable()
    var pathMTUs = PathMTUs()
    /// False while the daemon stops or the machine sleeps: no link is made then.
    var isAwake = true
    /// It has `MaxSessions` sessions or more, of all kinds.
    var isFullForRelays = false
    var counters = Counters()
    var carriers = Carriers()
    /// Set by the roster.
    var relayName: (PeerID) -> String? = { _ in nil }
    private var linkCount = 0

    init(loop: EventLoop, log: Log, identity: Identity, settings: Settings) throws(SecurityError) {
        (self.loop, self.log, id, self.settings) = (loop, log, identity.id, settings)
        meshFingerprints = settings.meshKeys.map(\.fingerprint)
        tls = try TLSContext(identity: identity)
        health = Health(loop: loop, log: log, events: events)
        farewells = Farewells(loop: loop)
        dialQueue = DialQueue(loop: loop)
    }

    var now: Instant { loop.now }
    /// It has `MaxSessions` sessions or more, not counting the relayed ones, which give way to the others.
    var isFull: Bool { dialQueue.room <= 0 }

    /// Only while no link is open.
    func become(_ id: PeerID, tls: TLSContext) { (self.id, self.tls, run) = (id, tls, .random()) }

    /// Random, so that an answer meant for something from before a restart fits nothing now.
    func newPendingID() -> String { String(Nonce.random().description.suffix(8)) }

    func nextLinkID() -> LinkID {
        linkCount += 1
        return linkCount
    }
}
