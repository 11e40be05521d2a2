import Model

/// The first frame in each direction of a link.
package struct Hello: Hashable, Sendable {
    package var oldestVersion = Release.protocolVersions.lowerBound
    package var newestVersion = Release.protocolVersions.upperBound
    /// Optional abilities, by name.
    package var features: [String] = []
    /// Nil if it is written in a way that this release cannot read.
    package var release: ReleaseVersion? = Release.version
    package var service: String
    package var run: Nonce
    package var profile: Profile
    /// A user asked for this link, so it may raise an invitation. Automatic dialling may not.
    package var isByUser = false
    /// The dialler was given our address, so discovery may not bring us together again.
    package var isByAddress = false
    /// Nothing waits for this link, so a listener with enough sessions may turn it away.
    package var isOptional = false
    /// The dialler would only dial again if the link were closed.
    package var isPermanent = false

    package init(service: ServiceType, run: Nonce, profile: Profile) {
        (self.service, self.run, self.profile) = (service.name, run, profile)
    }

    init(fields: Fields) throws {
        oldestVersion = try fields.number(1, as: UInt16.self)
        newestVersion = try fields.number(2, as: UInt16.self)
        features = Array(try fields.texts(3).filter { $0.utf8.count <= 32 }.prefix(64))
        service = try ServiceType(fields.text(4)).name
        run = Nonce(try fields.number(5))
        isByUser = try fields.flag(6)
        isByAddress = try fields.flag(7)
        isOptional = try fields.flag(8)
        isPermanent = try fields.flag(9)
        release = try fields.texts(10).first.map { ReleaseVersion($0) } ?? Release.firstVersion
        profile = try Profile(fields: fields)
    }

    func write(to fields: inout Fields) {
        fields.add(1, number: UInt64(oldestVersion))
        fields.add(2, number: UInt64(newestVersion))
        for feature in features { fields.add(3, text: feature) }
        fields.add(4, text: service)
        fields.add(5, number: run.value)
        if isByUser { fields.add(6, number: 1) }
        if isByAddress { fields.add(7, number: 1) }
        if isOptional { fields.add(8, number: 1) }
        if isPermanent { fields.add(9, number: 1) }
        fields.add(10, text: release?.description ?? "")
        profile.write(to: &fields)
    }

    /// Why the two cannot talk, if they cannot.
    package func conflict(with other: Hello) -> PeerError.Name? {
        if max(oldestVersion, other.oldestVersion) > min(newestVersion, other.newestVersion) {
            return .incompatibleVersion
        }
        return service == other.service ? nil : .wrongService
    }
}
