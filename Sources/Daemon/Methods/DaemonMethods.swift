import ControlProtocol
import Model

/// The methods that describe this daemon.
final class DaemonMethods: MethodGroup {
    let services: Services

    init(_ services: Services) { self.services = services }

    func register(with router: Router) {
        router.on(.daemonID) { [node] in $0.reply(["id": node.id]) }
        router.on(.daemonStatus, status)
        router.on(.daemonDoctor) { [self] call in
            services.checkup.diagnose(for: call) { [self] in reply(to: call, ["findings": $0.map(\.fields)]) }
        }
        router.on(.daemonMetrics) { [self] in
            $0.reply([
                "text": Metrics(
                    node: node, roster: roster, inbox: services.inbox, outbox: services.outbox,
                    relays: services.relays
                )
                .text
            ])
        }
    }

    /// Adds the peers that were turned away, if there are any.
    private func reply(to call: Call, _ result: JSONObject) {
        let turnedAway = services.admission.turnedAway
        call.reply(turnedAway.isEmpty ? result : result.appending(["turned_away": turnedAway]))
    }

    private func status(_ call: Call) {
        let (settings, peers) = (node.settings, roster.active.values)
        reply(
            to: call,
            [
                "id": node.id, "name": settings.name.text, "service": settings.service.name,
                "port": Int(node.port),
                "version": Release.version, "advertising": settings.advertises, "browsing": settings.browses,
                "interfaces": node.interfaces.forDiscovery.map(\.name),
                "warnings": node.health.findings.map(\.fields),
                "peers": [
                    "nearby": peers.count(where: \.isNearby), "connected": peers.count(where: \.isConnected),
                ] as JSONObject,
                "groups": settings.groups, "mesh_keys": node.meshFingerprints.count,
                "outbox": [
                    "bytes": services.outbox.bytes, "limit": settings.outboxBytes,
                    "files": services.fileQueue.count,
                ] as JSONObject,
                "inbox": [
                    "bytes": services.inbox.state.bytes, "limit": settings.inboxBytes,
                    "last_seq": services.inbox.state.lastSeq,
                ] as JSONObject,
            ])
    }
}
