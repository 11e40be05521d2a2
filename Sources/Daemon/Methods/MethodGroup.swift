/// Control methods that belong together. The router keeps the group alive through its handlers.
protocol MethodGroup {
    var services: Services { get }
    func register(with router: Router)
}

extension MethodGroup {
    var node: Node { services.node }
    var roster: Roster { services.roster }
    var lookup: PeerLookup { services.lookup }
}
