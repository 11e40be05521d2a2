import ControlProtocol
import Model

/// The methods that describe this daemon.
final class DaemonMethods {
    private let node: Node
    private let roster: Roster
    private let inbox: InboxService

    init(router: Router, node: Node, roster: Roster, inbox: InboxService) {
        (self.node, self.roster, self.inbox) = (node, roster, inbox)
        router.on(.daemonID) { $0.reply(["id": node.id]) }
        router.on(.daemonStatus, status)
    }

    private func status(_ call: Call) {
        let (settings, peers) = (node.settings, roster.peers.values)
        call.reply([
            "id": node.id, "name": settings.name.text, "service": settings.service.name,
            "port": Int(node.port),
            "version": Release.version, "advertising": settings.advertises, "browsing": settings.browses,
            "interfaces": node.interfaces.forDiscovery.map(\.name),
            "warnings": node.health.findings.map(\.fields),
            "peers": [
                "nearby": peers.count { $0.nearby != nil }, "connected": peers.count(where: \.isConnected),
            ] as JSONObject,
            "inbox": [
                "bytes": inbox.state.bytes, "limit": settings.inboxBytes, "last_seq": inbox.state.lastSeq,
            ] as JSONObject,
        ])
    }
}
