import ControlProtocol
import Model

/// Something that is wrong, with its cause and its fix.
struct Finding {
    enum Kind: String {
        case portTaken = "port_taken"
        case discoveryFailed = "discovery_failed"
        case duplicateIdentity = "duplicate_identity"
        case incompatibleVersion = "incompatible_version"
        case diskFull = "disk_full"
        case storageFailed = "storage_failed"
    }

    let kind: Kind
    /// The peer ID or the interface that it is about, if any.
    var subject = ""
    let cause: String
    let fix: String

    var message: String { "\(cause); \(fix)" }

    var fields: JSONObject { ["name": kind.rawValue, "message": message, "cause": cause, "fix": fix] }
}

extension Finding {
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
                + "disk image is copied", fix: "run `peerctl reset-identity` on one of the two")
    }

    static func peerIsCloned(_ peer: Peer) -> Finding {
        Finding(
            kind: .duplicateIdentity, subject: peer.id.description,
            cause: "two machines share the identity of \(peer.label), and only the first is connected",
            fix: "run `peerctl reset-identity` on one of the two")
    }

    static func incompatibleVersion(_ id: PeerID, label: String) -> Finding {
        Finding(
            kind: .incompatibleVersion, subject: id.description,
            cause: "\(label) has no protocol version in common with peerd \(Release.version)",
            fix: "upgrade whichever of the two is older")
    }

    static func diskFull(directory: String) -> Finding {
        Finding(
            kind: .diskFull, cause: "the disk that holds \(directory) is full, so messages are refused",
            fix: "make room on it, or lower InboxSize=")
    }

    static func storageFailed(_ cause: String) -> Finding {
        Finding(
            kind: .storageFailed, cause: "the database failed: \(cause)",
            fix: "check the disk and the kernel's log")
    }
}
