import ControlProtocol
import Model
import Settings

/// Something that is wrong, with its cause and its fix.
struct Finding {
    enum Kind: String, CaseIterable {
        case noInterface = "no_interface"
        case noPeers = "no_peers"
        case multicastBlocked = "multicast_blocked"
        case portBlocked = "port_blocked"
        case bluetoothUnavailable = "bluetooth_unavailable"
        case peerAddressFailed = "peer_address_failed"
        case wrongMeshKey = "wrong_mesh_key"
        case refused
        case badConfig = "bad_config"
        case restartNeeded = "restart_needed"
        case portTaken = "port_taken"
        case discoveryFailed = "discovery_failed"
        case duplicateIdentity = "duplicate_identity"
        case incompatibleVersion = "incompatible_version"
        case inboxFull = "inbox_full"
        case outboxStuck = "outbox_stuck"
        case diskFull = "disk_full"
        case driveMissing = "drive_missing"
        case storageFailed = "storage_failed"
    }

    struct Key: Hashable {
        let kind: Kind
        let subject: String

        static func == (a: Key, b: Key) -> Bool { a.kind == b.kind && a.subject.hasSameBytes(as: b.subject) }
    }

    let kind: Kind
    /// The peer ID or the interface that it is about, if any.
    var subject = ""
    let cause: String
    let fix: String

    var key: Key { Key(kind: kind, subject: subject) }
    var message: String { "\(cause); \(fix)" }

    var fields: JSONObject { ["name": kind.rawValue, "message": message, "cause": cause, "fix": fix] }
}

extension Finding {
    /// Nil unless the refusal shows a fault, and not merely the peer's choice.
    init?(refusal reason: PeerError.Name, by peer: Peer) {
        switch reason {
        case .duplicateIdentity: self = .weAreCloned(seenAt: nil)
        case .incompatibleVersion: self = .incompatibleVersion(peer.id, label: peer.label)
        case .wrongMeshKey: self = .wrongMeshKey(peer.id, label: peer.label)
        default: return nil
        }
    }

    static func refused(_ peer: Peer, _ reason: PeerError.Name) -> Finding {
        let message = peer.explain(reason).message
        let split = message.lastIndex(of: ";") ?? message.endIndex
        let fix = String(message[split...].dropFirst()).trimmed
        return Finding(
            kind: .refused, subject: peer.id.description, cause: String(message[..<split]),
            fix: fix.isEmpty ? "see its log" : fix)
    }

    static func noInterface(isFiltered: Bool) -> Finding {
        Finding(
            kind: .noInterface,
            cause:
                "no network interface\(isFiltered ? " that Interface= allows" : "") is up with an address, so only "
                + "peers on this machine can be found",
            fix: "bring one up" + (isFiltered ? ", or mend Interface=" : "") + " (see `ip address`)")
    }

    static func noPeers(settings: Settings, hearsOthers: Bool) -> Finding {
        let sameMesh = "check that peerd runs on another machine with Service=\(settings.service)"
        guard settings.browses else {
            return Finding(
                kind: .noPeers, cause: "no peer is connected, and browsing is off",
                fix: "set Browse=yes, or use Peer=")
        }
        guard !hearsOthers else {
            return Finding(
                kind: .noPeers, cause: "other machines' mDNS is heard, but no peer advertises", fix: sameMesh)
        }
        return Finding(
            kind: .noPeers,
            cause:
                "no peer is found and no mDNS is heard: either nobody is there, or multicast is not passing",
            fix: "\(sameMesh); if it does, allow UDP port 5353, or meet with `peerctl connect` or Peer=")
    }

    static func multicastBlocked(on interface: String, evidence: String) -> Finding {
        Finding(
            kind: .multicastBlocked, subject: interface,
            cause: "multicast is not passing on \(interface): \(evidence)",
            fix:
                "allow UDP port 5353 in firewalls and multicast on the switch or access point, or name peers with Peer="
        )
    }

    static func portBlocked(_ peer: Peer) -> Finding {
        let port = peer.outreach.dialer.lastFailure?.address.endpoint?.port ?? Release.defaultPort
        return Finding(
            kind: .portBlocked, subject: peer.id.description,
            cause: "\(peer.label) is nearby but cannot be reached (\(peer.outreach.obstacle))",
            fix: "allow TCP port \(port) in its firewall, or ours in this machine's")
    }

    static func peerAddressFailed(_ address: PeerAddress, _ problem: String) -> Finding {
        Finding(
            kind: .peerAddressFailed, subject: address.description,
            cause: "Peer= names \(address), which fails: \(problem)",
            fix: "check the address, that peerd runs there, and that its TCP port is open")
    }

    static func wrongMeshKey(_ id: PeerID, label: String) -> Finding {
        Finding(
            kind: .wrongMeshKey, subject: id.description, cause: "\(label) holds a different mesh key",
            fix: "give both machines the same key file and reload them, or give each mesh its own Service=")
    }

    static func badConfig(_ problems: [String]) -> Finding {
        Finding(
            kind: .badConfig,
            cause: "the reload failed, and the old settings stay: "
                + problems.prefix(5).joined(separator: "; "),
            fix: "mend that, check with `peerd --check-config`, and reload again")
    }

    static func restartNeeded(for keys: [String]) -> Finding {
        Finding(
            kind: .restartNeeded, cause: "a reload cannot change \(keys.joined(separator: ", "))",
            fix: "restart peerd")
    }

    static func portTaken(using port: UInt16) -> Finding {
        Finding(
            kind: .portTaken,
            cause: "port \(Release.defaultPort) is taken, so this daemon listens on \(port)",
            fix: "set Port= if a firewall or another peer's Peer= needs a fixed one")
    }

    static func discoveryFailed(on interface: String, _ error: some Error) -> Finding {
        Finding(
            kind: .discoveryFailed, subject: interface,
            cause: "discovery does not work on \(interface): \(error)",
            fix: "look for a program that keeps UDP port 5353 to itself")
    }

    static func weAreCloned(seenAt address: String?) -> Finding {
        Finding(
            kind: .duplicateIdentity,
            cause:
                "another machine\(address.map { " at \($0)" } ?? "") has this peer's identity, as happens when a "
                + "disk image is copied", fix: "run `sudo peerctl reset-identity` on one of the two")
    }

    static func peerIsCloned(_ peer: Peer) -> Finding {
        Finding(
            kind: .duplicateIdentity, subject: peer.id.description,
            cause: "two machines share the identity of \(peer.label), and only the first is connected",
            fix: "run `sudo peerctl reset-identity` on one of the two")
    }

    static func incompatibleVersion(_ id: PeerID, label: String) -> Finding {
        Finding(
            kind: .incompatibleVersion, subject: id.description,
            cause: "\(label) has no protocol version in common with peerd \(Release.version)",
            fix: "upgrade whichever of the two is older")
    }

    static func inboxFull(cursor: String) -> Finding {
        Finding(
            kind: .inboxFull, subject: cursor,
            cause:
                "the inbox is full of messages that the cursor \(cursor.quoted) has not acknowledged, so new ones are refused",
            fix: "start its reader, delete it with `peerctl cursors --delete`, or raise InboxSize=")
    }

    static func outboxStuck(_ peer: Peer, _ problem: PeerError) -> Finding {
        Finding(
            kind: .outboxStuck, subject: peer.id.description,
            cause: "queued messages are held up: \(problem)",
            fix: "mend that, or drop the first of them with `peerctl cancel`")
    }

    static func diskFull(directory: String) -> Finding {
        Finding(
            kind: .diskFull, cause: "the disk that holds \(directory) is full, so messages are refused",
            fix: "make room on it, or lower InboxSize=")
    }

    static func driveMissing(directory: String, mountPoint: String, record: String) -> Finding {
        Finding(
            kind: .driveMissing,
            cause: "the drive that was mounted at \(mountPoint) and held the receive directory \(directory) "
                + "is not mounted, so files are refused",
            fix: "mount it, or if it has gone for good, run "
                + "`sudo rm \(shellWord(record))`")
    }

    static func storageFailed(_ cause: String) -> Finding {
        Finding(
            kind: .storageFailed, cause: "the database failed: \(cause)",
            fix: "check the disk and the kernel's log")
    }

    /// Quotes `text` if a shell would read it as anything but one word.
    private static func shellWord(_ text: String) -> String {
        let isPlain = text.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "/._-".contains($0)) }
        guard !isPlain else { return text }
        return "'" + text.unicodeScalars.map { $0 == "'" ? #"'\''"# : String($0) }.joined() + "'"
    }
}
