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
    /// False while the daemon stops or the machine sleeps: no link is made then.
    var isAwake = true
    /// It has `MaxSessions` sessions or more, of all kinds.
    var isFullForRelays = false
    var counters = Counters()
    /// Set by the services that provide those kinds of link.
    var dialBluetooth: ((BluetoothEndpoint) throws -> any Carrier)?
    var dialRelay: (([PeerID]) throws -> any Carrier)?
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

    func dial(_ address: LinkAddress) throws -> any Carrier {
        switch address {
        case .ip(let endpoint): return try TCPCarrier(dialling: endpoint, node: self)
        case .bluetooth(let endpoint):
            guard let dialBluetooth else { throw LinkFailure.noBluetooth }
            return try dialBluetooth(endpoint)
        case .relay(let path):
            guard let dialRelay else { throw LinkFailure.notRelayed(.unsupported) }
            return try dialRelay(path)
        }
    }

    /// `192.0.2.2:21421`, `Bluetooth 00:AA:01:00:00:42` or `via bob, carol`.
    func text(_ address: LinkAddress) -> String {
        switch address {
        case .ip(let endpoint): interfaces.text(endpoint)
        case .bluetooth(let endpoint): "Bluetooth \(endpoint)"
        case .relay: "via " + address.relays.map { relayName($0) ?? $0.short }.joined(separator: ", ")
        }
    }

    func profile(on link: Link) -> Profile {
        var profile = Profile(name: settings.name, port: port, info: settings.info)
        profile.groups = settings.groups
        profile.isAdvertising = settings.advertises
        if link.remote.kind == .bluetooth {
            profile.addresses = interfaces.all.filter { !$0.isLoopback }.flatMap(\.addresses).map(\.ip)
        }
        profile.meshProofs = settings.meshKeys.compactMap {
            link.binding?.proof(of: $0, service: settings.service, byDialler: link.isOutgoing)
        }
        return profile
    }

    func hello(on link: Link, intent: Intent = Intent()) -> Hello {
        var hello = Hello(service: settings.service, run: run, profile: profile(on: link))
        (hello.isByUser, hello.isByAddress) = (intent.isByUser, intent.isByAddress)
        (hello.isOptional, hello.isPermanent) = (intent.isOptional, intent.isPermanent)
        return hello
    }

    /// Only while no link is open.
    func become(_ id: PeerID, tls: TLSContext) { (self.id, self.tls, run) = (id, tls, .random()) }

    /// Random, so that an answer meant for something from before a restart fits nothing now.
    func nextPendingID() -> String { String(Nonce.random().description.suffix(8)) }

    func nextLinkID() -> LinkID {
        linkCount += 1
        return linkCount
    }
}
