import Model

/// What a peer says of itself inside TLS. Unlike its advertisement, this is known to come from its key.
package struct Profile: Hashable, Sendable {
    private static let maxAddresses = 8

    package var name: DisplayName
    /// Where it listens.
    package var port: UInt16
    package var info: DiscoveryInfo
    package var groups: [Label] = []
    package var isAdvertising = false
    /// Where else it can be dialled. Given only over Bluetooth, which shows nothing of the IP network.
    package var addresses: [IPAddress] = []
    /// One for each mesh key that it holds, good for this link alone.
    package var meshProofs: [[UInt8]] = []

    package init(name: DisplayName, port: UInt16, info: DiscoveryInfo) {
        (self.name, self.port, self.info) = (name, port, info)
    }

    init(fields: Fields) throws {
        name = try DisplayName(fields.text(16))
        port = try fields.number(17, as: UInt16.self)
        info = DiscoveryInfo(salvaging: try fields.texts(18))
        isAdvertising = try fields.number(19) as UInt64 != 0
        addresses = fields.values(22).prefix(Self.maxAddresses).compactMap { IPAddress(bytes: Array($0)) }
        groups = try fields.texts(21).prefix(Limits.groups).compactMap { try? Label($0) }
        meshProofs = fields.values(20).filter { $0.count == 32 }.prefix(MeshKey.maxCount).map(Array.init)
    }

    func write(to fields: inout Fields) {
        fields.add(16, text: name.text)
        fields.add(17, number: UInt64(port))
        for pair in info.pairs { fields.add(18, text: pair.text) }
        fields.add(19, number: isAdvertising ? 1 : 0)
        for group in groups { fields.add(21, text: group.text) }
        for address in addresses.prefix(Self.maxAddresses) { fields.add(22, bytes: address.bytes) }
        for proof in meshProofs { fields.add(20, bytes: proof) }
    }
}

/// The first frame in each direction of a link.
package struct Hello: Hashable, Sendable {
    package var oldestVersion = Release.protocolVersions.lowerBound
    package var newestVersion = Release.protocolVersions.upperBound
    /// Optional abilities, by name.
    package var features: [String] = []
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
        isByUser = try fields.number(6) as UInt64 != 0
        isByAddress = try fields.number(7) as UInt64 != 0
        isOptional = try fields.number(8) as UInt64 != 0
        isPermanent = try fields.number(9) as UInt64 != 0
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
