import Model

/// Something that is wrong, in words. The cause and the fix stay apart until they are shown, because a cause
/// may hold text that a peer chose, and that must never pass for our advice.
package struct Finding {
    package enum Kind: String, CaseIterable {
        case noInterface = "no_interface"
        case noPeers = "no_peers"
        case multicastBlocked = "multicast_blocked"
        case portBlocked = "port_blocked"
        case differentSubnets = "different_subnets"
        case routeConflict = "route_conflict"
        case dialFailed = "dial_failed"
        case handshakeFailed = "handshake_failed"
        case mtuBlackHole = "mtu_black_hole"
        case unstableLink = "unstable_link"
        case congestionControl = "congestion_control"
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
        case valuesFull = "values_full"
        case oldRelease = "old_release"
        case notAllowed = "not_allowed"
        case joinFailed = "join_failed"
        case filesExposed = "files_exposed"
        case diskFull = "disk_full"
        case driveMissing = "drive_missing"
        case storageFailed = "storage_failed"
    }

    package struct Key: Hashable {
        package let kind: Kind
        /// The peer ID, interface, address or cursor that it is about, if any.
        package let subject: String

        package static func == (a: Key, b: Key) -> Bool {
            a.kind == b.kind && a.subject.hasSameBytes(as: b.subject)
        }
    }

    package let key: Key
    /// The peer that it is about, or whose word it rests on.
    package let peer: PeerID?
    package let cause: String
    package let fix: String

    package init(_ kind: Kind, about subject: String = "", peer: PeerID? = nil, cause: String, fix: String) {
        key = Key(kind: kind, subject: subject)
        self.peer = peer
        self.cause = cause
        self.fix = fix
    }

    package var kind: Kind { key.kind }
    package var message: String { "\(cause); \(fix)" }
}
