import ControlProtocol
import Glibc
import Linux
import Model
import Settings

/// Something that is wrong, with its cause and its fix.
struct Finding {
    enum Kind: String, CaseIterable {
        case noInterface = "no_interface"
        case noPeers = "no_peers"
        case multicastBlocked = "multicast_blocked"
        case portBlocked = "port_blocked"
        case differentSubnets = "different_subnets"
        case routeConflict = "route_conflict"
        case dialFailed = "dial_failed"
        case handshakeFailed = "handshake_failed"
        case mtuBlackHole = "mtu_black_hole"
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
    /// The peer that it is about, or whose word it rests on.
    var peer: PeerID?

    var key: Key { Key(kind: kind, subject: subject) }
    var message: String { "\(cause); \(fix)" }

    var fields: JSONObject { ["name": kind.rawValue, "message": message, "cause": cause, "fix": fix] }
}

extension Finding {
    /// Nil unless the refusal shows a fault, and not merely the peer's choice.
    init?(refusal reason: PeerError.Name, by peer: Peer) {
        switch reason {
        case .duplicateIdentity: self = .weAreCloned(accordingTo: peer)
        case .incompatibleVersion: self = .incompatibleVersion(peer.id, label: peer.label)
        case .wrongMeshKey: self = .wrongMeshKey(peer.id, label: peer.label)
        default: return nil
        }
    }

    static func refused(_ peer: Peer, _ reason: PeerError.Name) -> Finding {
        let advice = Refusal(reason, by: peer.label).advice
        return Finding(
            kind: .refused, subject: peer.id.description, cause: advice.cause,
            fix: advice.fix ?? "ask its user, or see its log", peer: peer.id)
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
                kind: .noPeers,
                cause:
                    "other machines' mDNS has been heard, but no advertisement for Service=\(settings.service)",
                fix: "\(sameMesh), and Advertise=yes")
        }
        return Finding(
            kind: .noPeers,
            cause:
                "no peer is found and no mDNS is heard: either nobody is there, or multicast is not passing",
            fix: "\(sameMesh); if it does, allow UDP port 5353, or meet with `peerctl connect` or Peer=")
    }

    /// Only a firewall makes a send fail with `EPERM`.
    static func multicastUnsent(on interface: String, _ error: SystemError) -> Finding {
        Finding(
            kind: .multicastBlocked, subject: interface,
            cause: "multicast does not leave through \(interface): we \(error)",
            fix: (error.code == EPERM
                ? "allow UDP port 5353 in this machine's firewall"
                : "check that interface and the kernel's log")
                + ", or name peers with Peer=")
    }

    static func multicastUnheard(on interface: String, from peer: Peer) -> Finding {
        Finding(
            kind: .multicastBlocked, subject: interface,
            cause:
                "multicast from \(peer.label) is not heard on \(interface), though it says that it advertises, "
                + "and its address is in that subnet",
            fix:
                "run `peerctl doctor` there; allow UDP port 5353 in firewalls and multicast on the switch or "
                + "access point, or name peers with Peer=", peer: peer.id)
    }

    static func mtuBlackHole(_ peer: Peer, on interface: NetworkInterface, lost: Int, limit: Int) -> Finding {
        Finding(
            kind: .mtuBlackHole, subject: peer.id.description,
            cause:
                "packets of \(lost) bytes to \(peer.label) were lost on two links in a row, and ones of \(limit) "
                + "arrive, so peerd keeps to an MTU of \(limit) there",
            fix: "raise the MTU of the switch or tunnel on the way, or lower this machine's with "
                + "`sudo ip link set \(shellWord(interface.name)) mtu \(limit)`", peer: peer.id)
    }

    static func peerAddressFailed(_ address: PeerAddress, _ problem: Advice) -> Finding {
        Finding(
            kind: .peerAddressFailed, subject: address.description,
            cause: "Peer= names \(address), which fails: \(problem.cause)",
            fix: problem.fix ?? "ask its user, or take it out of Peer=")
    }

    static func wrongMeshKey(_ id: PeerID, label: String) -> Finding {
        Finding(
            kind: .wrongMeshKey, subject: id.description, cause: "\(label) holds a different mesh key",
            fix: "give both machines the same key file and reload them, or give each mesh its own Service=",
            peer: id)
    }

    static func badConfig(_ problems: [String]) -> Finding {
        Finding(
            kind: .badConfig,
            cause: "the reload failed, and the old settings stay: "
                + problems.prefix(5).joined(separator: "; ")
                + (problems.count > 5 ? "; and \(problems.count - 5) more" : ""),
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

    /// With a `family`, the other one works.
    static func discoveryFailed(on interface: String, only family: IPAddress.Family?, _ error: SystemError)
        -> Finding
    {
        let over = family.map { $0 == .v4 ? " over IPv4" : " over IPv6" } ?? ""
        let fix =
            switch error.code {
            case EADDRINUSE: "look for a program that keeps UDP port 5353 to itself"
            case ENOBUFS, ENOMEM: "raise net.ipv4.igmp_max_memberships or net.core.optmem_max"
            default: error.fixHere
            }
        return Finding(
            kind: .discoveryFailed, subject: interface,
            cause: "discovery\(over) does not work on \(interface): \(error)", fix: fix)
    }

    static func weAreCloned(seenAt address: String) -> Finding {
        Finding(
            kind: .duplicateIdentity,
            cause:
                "another daemon at \(address) has this peer's identity, as happens when a disk image is copied",
            fix: "run `sudo peerctl reset-identity` on one of the two")
    }

    /// Anyone can say so, and acting on it costs this peer its identity.
    static func weAreCloned(accordingTo peer: Peer) -> Finding {
        Finding(
            kind: .duplicateIdentity,
            cause:
                "\(peer.label) says that another machine has this peer's identity, as happens when a disk image "
                + "is copied",
            fix: "if one has, run `sudo peerctl reset-identity` on one of the two", peer: peer.id)
    }

    static func peerIsCloned(_ peer: Peer) -> Finding {
        Finding(
            kind: .duplicateIdentity, subject: peer.id.description,
            cause: "two machines share the identity of \(peer.label), and only the first is connected",
            fix: "run `sudo peerctl reset-identity` on one of the two", peer: peer.id)
    }

    static func incompatibleVersion(_ id: PeerID, label: String) -> Finding {
        Finding(
            kind: .incompatibleVersion, subject: id.description,
            cause: "\(label) has no protocol version in common with peerd \(Release.version)",
            fix: "upgrade whichever of the two is older", peer: id)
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
            fix: "mend that, or drop the first of them with `peerctl cancel`", peer: peer.id)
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
