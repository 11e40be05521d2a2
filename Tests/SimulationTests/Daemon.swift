import Discovery
import Model
import Session

/// One run of a daemon: the real mDNS, a contact for each other key, and an event loop.
final class Daemon: CustomStringConvertible {
    static let port: UInt16 = 21421

    unowned let world: World
    unowned let machine: Machine
    let hello: Hello
    /// Queued messages keep their order only among themselves, so they have a run of their own.
    let outboxRun: Nonce
    let description: String
    var isAlive = true
    private(set) var isFrozen = false
    private(set) var isAwake = true
    private(set) var contacts: [Contact] = []

    private let mdns: MulticastDNS
    private var linkCount = 0
    private var alarm: Instant?
    private var alarmSerial = 0
    private var postponed: [() -> Void] = []

    init(on machine: Machine, world: World) {
        (self.machine, self.world) = (machine, world)
        description = "m\(machine.number).\(world.runs.count)"
        let profile = Profile(name: DisplayName(salvaging: description), port: Self.port, info: .init())
        hello = Hello(service: .standard, run: Nonce(world.dice.bits()), profile: profile)
        outboxRun = Nonce(world.dice.bits())
        mdns = MulticastDNS(service: .standard, ownID: world.ids[machine.identity], seed: world.dice.bits())
        contacts = world.ids.indices.filter { $0 != machine.identity }.map { Contact($0, of: self) }
    }

    var now: Instant { world.scheduler.now + machine.clockLead }

    func nextLinkID() -> LinkID {
        linkCount += 1
        return linkCount
    }

    func start() {
        let interface = NetworkInterface(
            index: Machine.interface, name: "eth0", isLoopback: false, canMulticast: true,
            addresses: machine.addresses)
        perform(mdns.setInterfaces([interface], now: now))
        setActive(true)
    }

    /// Says goodbye, as before stopping or sleeping.
    func leave(_ reason: PeerError.Name) {
        setActive(false)
        for contact in contacts { contact.settle(contact.session.leave(reason, now: now)) }
    }

    /// After a sleep, no link and no sighting is believed.
    func wake() {
        for contact in contacts { contact.dropLinks() }
        setActive(true)
        perform(mdns.refresh(now: now))
    }

    // MARK: The event loop

    func handle(_ work: @escaping () -> Void) {
        guard isAlive else { return }
        if isFrozen { postponed.append(work) } else { work() }
    }

    func after(_ delay: Duration, _ work: @escaping () -> Void) {
        world.scheduler.after(delay) { [unowned self] in handle(work) }
    }

    func freeze() { isFrozen = true }

    func thaw() {
        let waiting = postponed
        (isFrozen, postponed) = (false, [])
        for work in waiting { work() }
    }

    func fire(noLaterThan deadline: Instant?) {
        guard let deadline, alarm.map({ deadline < $0 }) ?? true else { return }
        alarm = deadline
        alarmSerial += 1
        after(deadline - now) { [unowned self, alarmSerial] in
            if alarmSerial == self.alarmSerial { runTimers() }
        }
    }

    /// Also for when the clock has jumped.
    func runTimers() {
        alarm = nil
        if let deadline = mdns.deadline, deadline <= now { perform(mdns.timerFired(now: now)) }
        for contact in contacts { contact.runTimers() }
        fire(noLaterThan: mdns.deadline)
    }

    // MARK: Discovery

    func hear(_ packet: [UInt8], from source: Endpoint, on path: MulticastPath) {
        handle { [unowned self] in perform(mdns.receive(packet, from: source, on: path, now: now)) }
    }

    func peerMayBeGone(_ identity: Int, isCertain: Bool) {
        let id = world.ids[identity]
        perform(isCertain ? mdns.drop(id, now: now) : mdns.reconfirm(id, now: now))
    }

    private func setActive(_ isActive: Bool) {
        isAwake = isActive
        let advertisement = Advertisement(
            id: world.ids[machine.identity], name: hello.profile.name, port: Self.port, run: hello.run,
            info: hello.profile.info)
        perform(mdns.advertise(isActive ? advertisement : nil, now: now))
        perform(mdns.browse(isActive, now: now))
        for contact in contacts { contact.dialler.reset() }
    }

    private func perform(_ actions: [MulticastDNS.Action]) {
        for action in actions {
            switch action {
            case .multicast(let packet, let path):
                world.log("\(self) multicasts \(packet.count) bytes, sum \(checksum(packet))")
                world.network.multicast(packet, on: path, from: machine)
            case .unicast: world.fail(.protocolKept, "\(self) answers a resolver, and there is none")
            case .found(let peer): sight(peer.id, peer, wasNearby: false)
            case .changed(let peer): sight(peer.id, peer, wasNearby: true)
            case .lost(let id): sight(id, nil, wasNearby: true)
            case .twinSeen: world.tally.count(.twinSeen)
            }
        }
        fire(noLaterThan: mdns.deadline)
    }

    private func sight(_ id: PeerID, _ peer: NearbyPeer?, wasNearby: Bool) {
        guard let contact = contacts.first(where: { world.ids[$0.identity] == id }),
            (contact.nearby != nil) == wasNearby
        else { return world.fail(.protocolKept, "\(self) has a sighting of \(id.short) out of turn") }
        world.log("\(contact) is nearby at \(peer?.endpoints.map(\.address) ?? []), run \(peer?.run ?? "-")")
        world.tally.count(peer == nil ? .peerLost : .peerFound)
        contact.nearby = peer
        after(.zero) { contact.dialler.reset() }
    }

    private func checksum(_ bytes: [UInt8]) -> UInt32 { bytes.reduce(0) { $0 &* 31 &+ UInt32($1) } }
}
