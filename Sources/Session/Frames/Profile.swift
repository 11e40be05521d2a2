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
    package var fleet = FleetClaims()

    package init(name: DisplayName, port: UInt16, info: DiscoveryInfo) {
        (self.name, self.port, self.info) = (name, port, info)
    }

    init(fields: Fields) throws {
        name = try DisplayName(fields.text(16))
        port = try fields.number(17, as: UInt16.self)
        info = DiscoveryInfo(salvaging: try fields.texts(18))
        isAdvertising = try fields.flag(19)
        addresses = fields.values(22).prefix(Self.maxAddresses).compactMap { IPAddress(bytes: Array($0)) }
        groups = try fields.texts(21).prefix(Limits.groups).compactMap { try? Label($0) }
        meshProofs = fields.values(20).filter { $0.count == 32 }.prefix(MeshKey.maxCount).map(Array.init)
        fleet = try FleetClaims(fields: fields)
    }

    func write(to fields: inout Fields) {
        fields.add(16, text: name.text)
        fields.add(17, number: UInt64(port))
        for pair in info.pairs { fields.add(18, text: pair.text) }
        fields.add(19, number: isAdvertising ? 1 : 0)
        for group in groups { fields.add(21, text: group.text) }
        for address in addresses.prefix(Self.maxAddresses) { fields.add(22, bytes: address.bytes) }
        for proof in meshProofs { fields.add(20, bytes: proof) }
        fleet.write(to: &fields)
    }
}
