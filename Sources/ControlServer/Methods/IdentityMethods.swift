import ControlProtocol
import Linux
import Mesh
import Model
import Runtime
import Security

/// The methods that change how this daemon appears to others.
final class IdentityMethods: MethodGroup {
    let context: MethodContext
    private var settings: LiveSettings { context.settings }
    private let storage: Storage
    private let identityPath: String
    private var isResetting = false

    init(_ context: MethodContext, storage: Storage, identityPath: String) {
        self.context = context
        self.storage = storage
        self.identityPath = identityPath
    }

    func register(with router: Router) {
        router.on(Methods.daemonAdvertise) { [self] in toggle(.advertises, to: $0.isOn, for: $1) }
        router.on(Methods.daemonBrowse) { [self] in toggle(.browses, to: $0.isOn, for: $1) }
        router.on(Methods.groupJoin) { [self] in
            setGroups(try runtime.settings.groups.joining($0.group), for: $1)
        }
        router.on(Methods.groupLeave) { [self] parameters, call in
            setGroups(runtime.settings.groups.filter { $0 != parameters.group }, for: call)
        }
        router.on(Methods.daemonInfo, info)
        router.on(Methods.daemonRename, rename)
        router.on(Methods.daemonResetIdentity, resetIdentity)
    }

    func describe(in status: inout DaemonStatus) {
        status.switches = switches
        status.groups = runtime.settings.groups.map(\.text)
    }

    private var switches: SwitchesReply {
        SwitchesReply {
            $0.isAdvertising = runtime.settings.advertises
            $0.isBrowsing = runtime.settings.browses
        }
    }

    private func toggle(_ key: LiveSettings.Key<Bool>, to isOn: Bool, for call: Call<SwitchesReply>) {
        settings.set(key, to: isOn) { [self] in call.finish($0) { switches } }
    }

    private func setGroups(_ groups: [Label], for call: Call<GroupsReply>) {
        settings.set(.groups, to: groups) {
            call.finish($0) { GroupsReply { $0.groups = groups.map(\.text) } }
        }
    }

    private func info(_ parameters: InfoParameters, _ call: Call<InfoReply>) throws {
        guard let info = parameters.info else { return call.reply { $0.info = runtime.settings.info } }
        try call.user.requireWholeMachine(for: "the discovery info")
        settings.set(.info, to: info) { call.finish($0) { InfoReply { $0.info = info } } }
    }

    private func rename(_ parameters: RenameParameters, _ call: Call<RenameReply>) throws {
        guard settings.fleetName == nil else {
            throw PeerError(
                .declined,
                "a member's name is signed by its fleet; run `peerctl fleet rename` where the key is")
        }
        settings.set(.displayName, to: parameters.name) { [mesh] result in
            guard call.value(of: result) != nil else { return }
            call.reply {
                $0.id = mesh.localPeer.id
                $0.name = parameters.name.text
            }
        }
    }

    private func resetIdentity(_: NoMembers, _ call: Call<ResetIdentityReply>) throws {
        guard mesh.localPeer.certificates.isEmpty else {
            throw PeerError(
                .declined, "CertificateFile= is for the present key; remove that setting and reload first")
        }
        guard !isResetting else { throw PeerError(.busy, "the identity is being reset already") }
        let identity = try Identity.generate()
        let tls = try TLSContext(identity: identity)
        isResetting = true
        storage.run { [pem = try identity.pem(), identityPath] _ in
            Result { try Files.writeAtomically(pem, to: identityPath) }
        } completion: { [self] result in
            isResetting = false
            guard let written = call.value(of: result) else { return }
            if let error = written.failure { return call.fail(PeerError(.storageFailed, "\(error)")) }
            let oldID = mesh.localPeer.id
            mesh.become(identity, tls: tls)
            runtime.log(.info, "the identity \(oldID) is now \(identity.id)")
            call.reply {
                $0.id = identity.id
                $0.oldID = oldID
            }
        }
    }
}
