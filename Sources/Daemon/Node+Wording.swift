import Model

extension Node {
    /// `192.0.2.2:21421`, `Bluetooth 00:AA:01:00:00:42` or `via bob, carol`.
    func text(_ address: LinkAddress) -> String {
        switch address {
        case .ip(let endpoint): interfaces.text(endpoint)
        case .bluetooth(let endpoint): "Bluetooth \(endpoint)"
        case .relay: "via " + address.relays.map { relayName($0) ?? $0.short }.joined(separator: ", ")
        }
    }
}
