import ControlProtocol
import Fleet
import Glibc
import Linux
import Model
import Runtime

extension Finding {
    private static let resetOne = "run `sudo peerctl reset-identity` on one of the two"

    package init(_ trouble: Trouble) {
        switch trouble {
        case .badConfig(let problems):
            self.init(
                .badConfig,
                cause: "the reload failed, and the old settings stay: "
                    + problems.prefix(5).joined(separator: "; ")
                    + (problems.count > 5 ? "; and \(problems.count - 5) more" : ""),
                fix: "mend that, check with `peerd --check-config`, and reload again")
        case .restartNeeded(let keys):
            self.init(
                .restartNeeded, cause: "a reload cannot change \(keys.joined(separator: ", "))",
                fix: "restart peerd")
        case .portTaken(let port):
            self.init(
                .portTaken, cause: "port \(Release.defaultPort) is taken, so this daemon listens on \(port)",
                fix: "set Port= if a firewall or another peer's Peer= needs a fixed one")
        case .discoveryFailed(let interface, let family, let error):
            let over = family.map { $0 == .v4 ? " over IPv4" : " over IPv6" } ?? ""
            let fix =
                switch error.code {
                case EADDRINUSE: "look for a program that keeps UDP port 5353 to itself"
                case ENOBUFS, ENOMEM: "raise net.ipv4.igmp_max_memberships or net.core.optmem_max"
                default: error.fixHere
                }
            self.init(
                .discoveryFailed, about: interface,
                cause: "discovery\(over) does not work on \(interface): \(error)", fix: fix)
        case .incompatibleVersion(let label, let place):
            let peer = place.map { "the peer \(label) at \($0)" } ?? label.description
            self.init(
                .incompatibleVersion, about: label,
                cause: "\(peer) has no protocol version in common with peerd \(Release.version)",
                fix: "upgrade whichever of the two is older")
        case .wrongMeshKey(let label):
            self.init(
                .wrongMeshKey, about: label, cause: "\(label) holds a different mesh key",
                fix:
                    "give both machines the same key file and reload them, or give each mesh its own Service="
            )
        case .ownKeySeen(let place):
            self.init(
                .duplicateIdentity,
                cause:
                    "another daemon at \(place) has this peer's identity, as happens when a disk image is copied",
                fix: Self.resetOne)
        case .ownKeyReported(let label):
            // Anyone can say so, and acting on it costs this peer its identity.
            self.init(
                .duplicateIdentity, peer: label.id,
                cause:
                    "\(label) says that another machine has this peer's identity, as happens when a disk image is copied",
                fix: "if one has, " + Self.resetOne)
        case .peerIsCloned(let label):
            self.init(
                .duplicateIdentity, about: label,
                cause: "two machines share the identity of \(label), and only the first is connected",
                fix: Self.resetOne)
        case .inboxFull(let cursor):
            self.init(
                .inboxFull, about: cursor.text,
                cause:
                    "the inbox is full of messages that the cursor \(cursor.text.quoted) has not acknowledged, "
                    + "so new ones are refused",
                fix: "start its reader, delete it with `peerctl cursors --delete`, or raise InboxSize=")
        case .outboxStuck(let id, let cause):
            self.init(
                .outboxStuck, about: id.description, peer: id,
                cause:
                    "queued messages are held up: \((cause as? any Explainable)?.explained.message ?? "\(cause)")",
                fix: "mend that, or drop the first of them with `peerctl cancel`")
        case .valuesFull(let writer, let isHeld):
            self.init(
                .valuesFull, about: writer,
                cause: "there is no room here for some \(isHeld ? "held" : "lasting") values of \(writer)",
                fix: isHeld
                    ? "hold fewer there, or raise MemoryLimit="
                    : "unset some of those that `peerctl values` lists, or block a writer that has gone for good"
            )
        case .queuedMessageRefused(let label, let topic):
            self.init(
                .notAllowed, about: label,
                cause:
                    "a queued message on \(topic.text.quoted) was dropped, since no rule of \(label) allows it",
                fix: "see `peerctl allowed` there, and send it again once a rule does")
        case .joinFailed(let file, let cause):
            let advice = (cause as? FleetFailure)?.wording.advice ?? Advice(cause: "\(cause)")
            self.init(
                .joinFailed, cause: "this machine has not joined a fleet by \(file): \(advice.cause)",
                fix: advice.fix ?? "put a new token there, and restart peerd")
        case .filesExposed(let directory, let cause):
            self.init(
                .filesExposed,
                cause: "rules keep local users apart, but \(directory) cannot be closed to them: \(cause)",
                fix:
                    "set ReceiveDirectory= to a folder of the daemon's own, on a file system that has permissions"
            )
        case .diskFull(let directory):
            self.init(
                .diskFull, cause: "the disk that holds \(directory) is full, so messages are refused",
                fix: "make room on it, or lower InboxSize=")
        case .driveMissing(let directory, let mountPoint, let record):
            self.init(
                .driveMissing,
                cause:
                    "the drive that was mounted at \(mountPoint) and held the receive directory \(directory) "
                    + "is not mounted, so files are refused",
                fix: "mount it, or if it has gone for good, run `sudo rm \(record.shellWord)`")
        case .storageFailed(let cause):
            self.init(
                .storageFailed, cause: "the database failed: \(cause)",
                fix: "check the disk and the kernel's log")
        }
    }

    init(_ kind: Kind, about label: PeerLabel, cause: String, fix: String) {
        self.init(kind, about: label.id.description, peer: label.id, cause: cause, fix: fix)
    }

    var warning: Warning {
        Warning {
            $0.name = kind.rawValue
            $0.message = message
            $0.cause = cause
            $0.fix = fix
        }
    }
}
