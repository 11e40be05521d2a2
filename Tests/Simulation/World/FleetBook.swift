import ControlProtocol
import Model

/// Makes a world's members a fleet with two administrators, which then change the same few records at random.
/// Those are of keys that no machine has, so the world's traffic must not notice.
final class FleetBook {
    private static let rules = "Allow=member all *\n"
    private static let keys = (1...5).compactMap {
        PeerID(bytes: Array(repeating: $0, count: PeerID.byteCount))
    }

    private var removed: Set<PeerID> = []

    func found(in world: World) {
        let first = world.members[0]
        first.require(Methods.fleetCreate) { $0.name = DisplayName(salvaging: "fleet") }
        first.require(Methods.fleetRules) { $0.rules = Array(Self.rules.utf8) }
        let token = first.require(Methods.fleetToken) { $0.uses = world.members.count }.token
        for member in world.members.dropFirst() { member.require(Methods.fleetJoin) { $0.token = token } }
        let key = first.require(Methods.fleetExport)
        world.members[1].require(Methods.fleetImport) { $0 = key }
        // Those that turned each other away before both had joined meet again.
        world.scheduler.run(for: .seconds(2))
    }

    func change(in world: World) {
        let scheduler = world.scheduler
        guard let client = world.members[scheduler.number(0...1)].connect() else { return }
        let id = scheduler.pick(Self.keys)
        let word = scheduler.pick(["one", "two"])
        Tally.count(.fleetChanges)
        switch scheduler.number(0...5) {
        case 0, 1: client.call(Methods.fleetAdd, { $0.peer = id })
        case 2:
            client.call(
                Methods.fleetRename,
                {
                    $0.peer = id.description
                    $0.name = DisplayName(salvaging: word)
                })
        case 3:
            client.call(
                Methods.fleetRole,
                {
                    $0.peer = id.description
                    $0.roles = [Label(unchecked: word)]
                })
        case 4: client.call(Methods.fleetRules, { $0.rules = Array("\(Self.rules)# \(word)\n".utf8) })
        default:
            client.call(Methods.fleetRemove) {
                $0.peer = id.description
            } completion: { [self] result in
                guard case .success = result else { return }
                Tally.count(.removals)
                removed.insert(id)
            }
        }
    }

    /// A restore from a backup loses what no other machine had been told.
    func problem(with views: [(members: [MemberSummary], rules: String)], mayHaveLostRemovals: Bool)
        -> String?
    {
        let texts = views.map { view in
            view.members.map { "\($0.id) \($0.name) \($0.roles) \($0.isRemoved)" } + [view.rules]
        }
        guard Set(texts).count == 1 else { return "the members disagree about the fleet" }
        let standing = views[0].members.filter { !$0.isRemoved }
        guard Set(standing.map(\.name)).count == standing.count else { return "two members have one name" }
        let isComplete = removed.isSubset(of: views[0].members.filter(\.isRemoved).map(\.id))
        return isComplete || mayHaveLostRemovals ? nil : "a removal does not stand"
    }
}
