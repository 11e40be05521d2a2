import ControlProtocol
import Linux
import Model
import Security

/// The methods that change how this daemon appears to others.
final class IdentityMethods: MethodGroup {
    let services: Services
    private let lifecycle: Lifecycle
    private var isResetting = false

    init(_ services: Services, lifecycle: Lifecycle) {
        (self.services, self.lifecycle) = (services, lifecycle)
    }

    func register(with router: Router) {
        router.on(.daemonAdvertise) { [self] in try toggle(.advertises, $0) }
        router.on(.daemonBrowse) { [self] in try toggle(.browses, $0) }
        router.on(.daemonInfo, info)
        router.on(.groupJoin) { [self] in
            try setGroups(node.settings.groups.joining($0.params.required("group")), $0)
        }
        router.on(.groupLeave) { [self] call in
            let group: Label = try call.params.required("group")
            setGroups(node.settings.groups.filter { $0 != group }, call)
        }
        router.on(.daemonRename, rename)
        router.on(.daemonResetIdentity, resetIdentity)
    }

    private func toggle(_ key: LiveSettings.Key<Bool>, _ call: Call) throws {
        services.settings.set(key, to: try call.params.required("on")) { [node] in
            call.finish(
                with: $0.map { ["advertising": node.settings.advertises, "browsing": node.settings.browses] })
        }
    }

    private func info(_ call: Call) throws {
        guard let info: DiscoveryInfo = try call.params.optional("info") else {
            return call.reply(["info": node.settings.info])
        }
        services.settings.set(.info, to: info) { call.finish(with: $0.map { ["info": info] }) }
    }

    private func setGroups(_ groups: [Label], _ call: Call) {
        services.settings.set(.groups, to: groups) { call.finish(with: $0.map { ["groups": groups] }) }
    }

    private func rename(_ call: Call) throws {
        let name: DisplayName = try call.params.required("name")
        services.settings.set(.displayName, to: name) { [node] in
            call.finish(with: $0.map { ["id": node.id, "name": name] })
        }
    }

    private func resetIdentity(_ call: Call) throws {
        guard node.certificates.isEmpty else {
            throw PeerError(
                .declined, "CertificateFile= is for the present key; remove that setting and reload first")
        }
        guard !isResetting else { throw PeerError(.busy, "the identity is being reset already") }
        let identity = try Identity.generate()
        let (tls, pem, path) = (try TLSContext(identity: identity), try identity.pem(), services.identityPath)
        isResetting = true
        services.storage.read { _ in
            Result { try Files.writeAtomically(pem, to: path) }
        } completion: { [self] result in
            isResetting = false
            guard let written = call.value(of: result) else { return }
            if case .failure(let error) = written { return call.fail(PeerError(.storageFailed, "\(error)")) }
            let old = node.id
            lifecycle.become(identity.id, tls: tls)
            node.log(.info, "the identity \(old) is now \(identity.id)")
            call.reply(["id": identity.id, "old_id": old])
        }
    }
}
