import Model
import Security
import Session

/// What each side says of itself on a link. Mesh keys are proved for that link alone.
extension Link {
    var ownProfile: Profile {
        let settings = node.settings
        var profile = Profile(name: settings.name, port: node.port, info: settings.info)
        profile.groups = settings.groups
        profile.isAdvertising = settings.advertises
        if remote.kind == .bluetooth {
            profile.addresses = node.interfaces.all.filter { !$0.isLoopback }.flatMap(\.addresses).map(\.ip)
        }
        profile.meshProofs = settings.meshKeys.compactMap {
            binding?.proof(of: $0, service: settings.service, byDialler: isOutgoing)
        }
        return profile
    }

    func ownHello(intent: Intent = Intent()) -> Hello {
        var hello = Hello(service: node.settings.service, run: node.run, profile: ownProfile)
        hello.features = Feature.allCases.map(\.rawValue)
        (hello.isByUser, hello.isByAddress) = (intent.isByUser, intent.isByAddress)
        (hello.isOptional, hello.isPermanent) = (intent.isOptional, intent.isPermanent)
        return hello
    }

    /// The mesh key of ours that the other side has shown it holds, if any.
    func provenKey(by profile: Profile) -> MeshKey? {
        binding?.provenKey(
            among: node.settings.meshKeys, by: profile.meshProofs, service: node.settings.service,
            byDialler: !isOutgoing)
    }
}
