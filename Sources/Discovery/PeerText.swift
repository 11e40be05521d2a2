import Model

/// The TXT record of a peer.
struct PeerText {
    let version: String
    let name: DisplayName?
    let run: String?
    let info: DiscoveryInfo

    /// Nil without a value for `_v`.
    init?(_ data: [UInt8]) {
        let strings = data.textAttributes
        guard let version = Self.value(of: "_v", in: strings) else { return nil }
        self.version = String(decoding: version, as: UTF8.self)
        name = Self.value(of: "_n", in: strings)
            .flatMap { String(validating: $0, as: UTF8.self) }
            .flatMap { try? DisplayName($0) }
        run = Self.run(in: data)
        info = DiscoveryInfo(salvaging: strings.compactMap { String(validating: $0, as: UTF8.self) })
    }

    static func run(in data: [UInt8]) -> String? {
        value(of: "_r", in: data.textAttributes).map { String(decoding: $0, as: UTF8.self) }
    }

    static func data(for advertisement: Advertisement) -> [UInt8] {
        let ours = [
            "_v=\(Release.protocolVersions.upperBound)", "_n=\(advertisement.name.text)",
            "_r=\(advertisement.run)",
        ]
        return (ours + advertisement.info.pairs.map(\.text)).flatMap { [UInt8($0.utf8.count)] + $0.utf8 }
    }

    private static func value(of key: String, in strings: [ArraySlice<UInt8>]) -> ArraySlice<UInt8>? {
        let prefix = Array("\(key)=".utf8)
        return strings.first { $0.starts(with: prefix) { $0.asciiLowercased == $1 } }?.dropFirst(prefix.count)
    }
}
