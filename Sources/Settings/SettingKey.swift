import Linux
import Model

/// One setting. Its flag, its help and its parsing all come from this table.
package struct SettingKey: Sendable {
    package let name: String
    package let placeholder: String
    package let summary: String
    /// Each value adds to a list.
    package let repeats: Bool
    let apply: @Sendable (inout Settings, String) throws -> Void

    init(
        _ name: String, _ placeholder: String, _ summary: String, repeats: Bool = false,
        apply: @escaping @Sendable (inout Settings, String) throws -> Void
    ) {
        self.name = name
        self.placeholder = placeholder
        self.summary = summary
        self.apply = apply
        self.repeats = repeats
    }

    var takesPath: Bool { ["DIR", "FILE", "PATH"].contains(placeholder) }

    /// `StateDirectory` is `--state-directory`.
    package var flag: String { name.reduce("-") { $0 + ($1.isUppercase ? "-" : "") + $1.lowercased() } }

    package static let all: [SettingKey] = [
        SettingKey("Name", "NAME", "Display name (the host name)") { $0.name = try DisplayName($1) },
        SettingKey("Service", "TYPE", "Which mesh to join (peerd)") { $0.service = try ServiceType($1) },
        SettingKey("Info", "KEY=VALUE", "Discovery info to advertise", repeats: true) {
            $0.info = try DiscoveryInfo($0.info.pairs + [.init($1)])
        },
        SettingKey("Match", "KEY=VALUE", "Connect unasked only to peers with this info", repeats: true) {
            $0.match.append(try .init($1))
        },
        SettingKey("Group", "NAME", "A group that this peer is in", repeats: true) {
            for word in words($1) { $0.groups = try $0.groups.joining(Label(word)) }
        },
        SettingKey("Port", "PORT", "Port to listen on; 0 for any (21421)") { $0.port = try port($1) },
        SettingKey("Interface", "GLOB", "Use only these interfaces; !GLOB excludes (all)", repeats: true) {
            for pattern in words($1) { try $0.interfaces.add(pattern) }
        },
        SettingKey("Bluetooth", "no|yes|hciN", "Also meet peers over Bluetooth LE (no)") {
            $0.bluetooth = try adapter($1)
        },
        SettingKey("Advertise", "yes|no", "Let nearby peers find this one (yes)") {
            $0.advertises = try boolean($1)
        },
        SettingKey("Browse", "yes|no", "Look for nearby peers (yes)") { $0.browses = try boolean($1) },
        SettingKey("AutoConnect", "yes|trusted|no", "Whom to connect to unasked (yes)") {
            $0.autoConnect = try choice($1)
        },
        SettingKey("MaxSessions", "COUNT", "Past this many sessions, connect only on demand (128)") {
            $0.maxSessions = try count($1)
        },
        SettingKey(
            "Admit", "anyone|ask|trusted", "Whom to let in (anyone; with a mesh key or a fleet, trusted)"
        ) {
            $0.chosenAdmit = try choice($1) as Settings.Admit
        },
        SettingKey("Peer", "ADDRESS", "A host, host:port or ticket to keep connected to", repeats: true) {
            $0.peers += try words($1).map(PeerAddress.init)
            guard $0.peers.count <= 1024 else { throw PeerError.invalid("there are more than 1024 peers") }
        },
        SettingKey("Relay", "yes|no", "Carry links between trusted peers (no)") {
            $0.relays = try boolean($1)
        },
        SettingKey("MeshKeyFile", "FILE", "Trust whoever holds one of the keys in this file") {
            $0.meshKeys = []
            guard try $0.addMeshKeys(from: path($1)) > 0 else {
                throw PeerError.invalid("\($1) holds no key; make one with `peerctl mesh-key`")
            }
        },
        SettingKey("JoinTokenFile", "FILE", "Join a fleet with the token in this file") {
            try $0.loadJoinToken(from: path($1))
        },
        SettingKey("Trust", "ID", "The full ID of a peer to trust", repeats: true) {
            $0.trustedIDs.formUnion(try words($1).map(peerID))
        },
        SettingKey("Allow", "RULE", "What a peer or a user may do: WHO ACTIONS TOPICS", repeats: true) {
            try $0.addRule($1)
        },
        SettingKey("CertificateFile", "FILE", "A certificate chain for our key, shown to those we invite") {
            $0.certificateFile = Settings.File(path: $1, contents: try Files.read(path($1), limit: 256 << 10))
        },
        SettingKey("LinkTimeout", "TIME", "When a silent link counts as dead (6s)") {
            $0.linkTimeout = try duration($1, within: .seconds(2) ... .seconds(3600))
        },
        SettingKey("CongestionControl", "NAME", "TCP's congestion control, or system (bbr)") {
            $0.congestionControl = try congestionControl($1)
        },
        SettingKey("Grace", "TIME", "How long a session waits for a new link (60s)") {
            $0.grace = try Duration(parsing: $1)
        },
        SettingKey("InboxSize", "SIZE", "Room for stored messages (256M)") { $0.inboxBytes = try size($1) },
        SettingKey("OutboxSize", "SIZE", "Room for queued messages (1G)") { $0.outboxBytes = try size($1) },
        SettingKey("MemoryLimit", "SIZE", "Room for bodies, lines and buffers in memory (256M)") {
            $0.memoryBytes = try size($1, atLeast: MemoryBudget.leastLimit, spelt: "64M")
        },
        SettingKey("LogLevel", "LEVEL", "error, warning, info or debug (info)") {
            $0.logLevel = try choice($1)
        },
        SettingKey("StateDirectory", "DIR", "Where the identity and the inbox are kept") {
            $0.stateDirectory = try path($1)
        },
        SettingKey("ReceiveDirectory", "DIR", "Where files arrive (received, in the state directory)") {
            $0.receiveDirectory = try path($1)
        },
        SettingKey("Socket", "PATH", "The control socket") { $0.socket = try path($1) },
    ]
}

private func words(_ text: String) -> [String] {
    text.split { $0.isWhitespace || $0 == "," }.prefix { !$0.hasPrefix("#") }.map(String.init)
}

private func boolean(_ text: String) throws(PeerError) -> Bool {
    switch text.lowercased() {
    case "yes", "true", "on", "1": true
    case "no", "false", "off", "0": false
    default:
        throw .invalid("\(text.quoted) is neither yes nor no" + Spelling.hint(for: text, in: ["yes", "no"]))
    }
}

private func adapter(_ text: String) throws(PeerError) -> BluetoothChoice? {
    guard let isOn = try? boolean(text) else { return try BluetoothChoice(adapter: text) }
    return isOn ? .any : nil
}

private func choice<Choice: CaseIterable & RawRepresentable<String>>(_ text: String) throws(PeerError)
    -> Choice
{
    guard let choice = Choice(rawValue: text.lowercased()) else {
        let names = Choice.allCases.map(\.rawValue)
        throw .invalid(
            "\(text.quoted) is not one of \(names.joined(separator: ", "))"
                + Spelling.hint(for: text, in: names))
    }
    return choice
}

private func peerID(_ text: String) throws(PeerError) -> PeerID {
    guard let id = PeerID(text) else {
        throw .invalid("\(text.quoted) is not a full peer ID of 52 characters")
    }
    return id
}

private func port(_ text: String) throws(PeerError) -> UInt16 {
    guard let port = UInt16(text) else { throw .invalid("\(text.quoted) is not a port; use 0 to 65535") }
    return port
}

private func count(_ text: String) throws(PeerError) -> Int {
    guard let count = UInt16(text) else { throw .invalid("\(text.quoted) is not a count; use 0 to 65535") }
    return Int(count)
}

private func duration(_ text: String, within range: ClosedRange<Duration>) throws(PeerError) -> Duration {
    let duration = try Duration(parsing: text)
    guard range.contains(duration) else {
        throw .invalid("\(text.quoted) is not from \(range.lowerBound.spoken) to \(range.upperBound.spoken)")
    }
    return duration
}

private func size(_ text: String, atLeast least: Int = 4096, spelt: String = "4K") throws(PeerError) -> Int {
    let bytes = try ByteCount.parse(text)
    guard bytes >= least else { throw .invalid("\(text.quoted) is too small; use \(spelt) or more") }
    return bytes
}

/// The kernel's names have up to 15 bytes.
private func congestionControl(_ text: String) throws(PeerError) -> String? {
    let name = text.lowercased()
    guard (1...15).contains(name.utf8.count),
        name.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || $0 == "_") })
    else { throw .invalid("\(text.quoted) is not a name such as bbr, cubic or system") }
    return name == "system" ? nil : name
}

private func path(_ text: String) throws(PeerError) -> String {
    guard !text.isEmpty else { throw .invalid("the path is empty") }
    return text
}
