import Model
import Security
import Session

/// What each side says of itself on a link. Mesh keys are proved for that link alone.
extension Link {
    package var ownProfile: Profile {
        let settings = runtime.settings
        var profile = Profile(name: settings.name, port: localPeer.port, info: settings.info)
        profile.groups = settings.groups
        profile.isAdvertising = settings.advertises
        if remote.kind == .bluetooth {
            profile.addresses = localPeer.interfaces.all.filter { !$0.isLoopback }.flatMap(\.addresses).map(
                \.ip)
        }
        profile.meshProofs = settings.meshKeys.compactMap {
            binding?.proof(of: $0, service: settings.service, byDialler: isOutgoing)
        }
        if let peer { profile.fleet = localPeer.fleetClaims(peer) }
        return profile
    }

    package func ownHello(intent: Intent = Intent()) -> Hello {
        var hello = Hello(service: runtime.settings.service, run: localPeer.run, profile: ownProfile)
        hello.features = Feature.allCases.map(\.rawValue)
        hello.isByUser = intent.isByUser
        hello.isByAddress = intent.isByAddress
        hello.isOptional = intent.isOptional
        hello.isPermanent = intent.isPermanent
        return hello
    }

    /// The mesh key of ours that the other side has shown it holds, if any.
    package func provenKey(by profile: Profile) -> MeshKey? {
        binding?.provenKey(
            among: runtime.settings.meshKeys, by: profile.meshProofs, service: runtime.settings.service,
            byDialler: !isOutgoing)
    }
}
