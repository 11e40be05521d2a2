import ControlProtocol
import Linux
import Mesh
import Messaging
import Publishing
import Runtime

/// The control socket's side of a daemon.
package final class ControlServer {
    /// What a service's `MethodGroup` is made with.
    package let context: MethodContext

    private let router = Router()
    private let groups = MethodGroups()
    private let connections: ConnectionList

    /// Adds the methods of the mesh, and of the messages, on which subscriptions stand.
    package init(
        mesh: Mesh, messages: MessageService, publishing: PublishingService, settings: LiveSettings,
        storage: Storage, identityPath: String,
        services: ServiceList
    ) {
        let runtime = mesh.localPeer.runtime
        let memory = ClientMemory(budget: runtime.memory)
        let events = EventHub(messages: messages, publishing: publishing, memory: memory, runtime: runtime)
        context = MethodContext(
            runtime: runtime, mesh: mesh, settings: settings, events: events, groups: groups)
        connections = ConnectionList(
            router: router, memory: memory,
            users: services.add(LocalUsers(roster: mesh.roster, runtime: runtime)), runtime: runtime)
        let checkup = services.add(Checkup(mesh: mesh, storage: storage))
        let announcer = services.addFirst(
            PeerAnnouncer(roster: mesh.roster, events: events, loop: runtime.loop))
        add(services.add(DaemonMethods(context, checkup: checkup)))
        add(services.add(PeerMethods(context, announcer: announcer)))
        add(ConnectMethods(context))
        add(IdentityMethods(context, storage: storage, identityPath: identityPath))
        add(ScanMethods(context))
        add(InvitationMethods(context))
        add(PairingMethods(context))
        add(TrustMethods(context))
        add(RuleMethods(context))
        add(SendMethods(messages.sending, publishing: publishing, context))
        add(InboxMethods(messages, context))
        add(OutboxMethods(messages.outbox, context))
        add(EventMethods(messages, context))
    }

    package func add(_ group: any MethodGroup) {
        groups.all.append(group)
        group.register(with: router)
    }

    /// Takes connections from a listening socket.
    package func listen(on socket: FileDescriptor) throws(SystemError) { try connections.listen(on: socket) }

    /// Takes one end of a connected, non-blocking socket.
    package func serve(_ socket: FileDescriptor) { connections.serve(socket) }

    /// Takes no more connections or requests. Replies still go out.
    package func stop() { connections.stop() }
}
