import Glibc
import Links
import Linux
import Mesh
import Model
import Runtime
import Settings

/// What a `Checkup` finds, in words.
extension Finding {
    /// For one or more peers that have given the same reason.
    static func refused(by peers: [Peer], _ reason: PeerError.Name) -> Finding {
        let who = (peers.count > 1 ? "each of " : "") + peers.map(\.label.description).firstFew
        var advice = Refusal.theirs(reason).wording(for: who).advice
        if reason == .notTrusted, peers.allSatisfy({ $0.subject.member != nil }) {
            advice.fix = "see `peerctl status` on each machine, and join with a token where it is no member"
        }
        return Finding(
            .refused, about: peers[0].label, cause: advice.cause,
            fix: advice.fix ?? "ask its user, or see its log")
    }

    /// For one or more newcomers that we have refused for the same reason.
    static func refusedEnrolment(of newcomers: [PeerLabel], _ reason: PeerError.Name) -> Finding {
        let cause: String =
            switch reason {
            case .tokenWithdrawn: "the token has been withdrawn"
            case .tokenUsedUp: "the token is used up"
            case .tokenExpired: "the token has expired"
            case .tokenUnknown: "this machine cannot vouch for the token"
            default: "no token was given, and the key has not been added"
            }
        return Finding(
            .refused, about: newcomers[0],
            cause: "this machine has refused to enrol \(newcomers.map(\.description).firstFew): \(cause)",
            fix: "give each machine that is yours a new token, from `sudo peerctl fleet token`")
    }

    static func unstableLink(to peer: Peer, drops: Int, cause: LinkFailure) -> Finding {
        let loss = peer.loss.map { Int(($0 * 100).rounded()) } ?? 0
        return Finding(
            .unstableLink, about: peer.label,
            cause: "the link to \(peer.label) has dropped \(drops) times in \(LinkDrops.span.spoken)"
                + (loss > 0 ? " and loses \(loss)% of its packets" : "") + "; the last time: \(cause)",
            fix: "check the signal or the cable at both ends, and that its daemon is not crashing; "
                + "to ride out long fades, raise LinkTimeout=")
    }

    static func congestionControl(_ name: String, cause: SystemError) -> Finding {
        Finding(
            .congestionControl, cause: "links keep the system's congestion control: \(cause)",
            fix:
                "run `sudo modprobe tcp_\(name)` and add it to net.ipv4.tcp_allowed_congestion_control, or mend "
                + "CongestionControl=")
    }

    static func noInterface(isFiltered: Bool) -> Finding {
        Finding(
            .noInterface,
            cause:
                "no network interface\(isFiltered ? " that Interface= allows" : "") is up with an address, so only "
                + "peers on this machine can be found",
            fix: "bring one up" + (isFiltered ? ", or mend Interface=" : "") + " (see `ip address`)")
    }

    static func noPeers(settings: Settings, hearsOthers: Bool) -> Finding {
        let sameMesh = "check that peerd runs on another machine with Service=\(settings.service)"
        guard settings.browses else {
            return Finding(
                .noPeers, cause: "no peer is connected, and browsing is off",
                fix: "set Browse=yes, or use Peer=")
        }
        guard !hearsOthers else {
            return Finding(
                .noPeers,
                cause:
                    "other machines' mDNS has been heard, but no advertisement for Service=\(settings.service)",
                fix: "\(sameMesh), and Advertise=yes")
        }
        return Finding(
            .noPeers,
            cause:
                "no peer is found and no mDNS is heard: either nobody is there, or multicast is not passing",
            fix: "\(sameMesh); if it does, allow UDP port 5353, or meet with `peerctl connect` or Peer=")
    }

    /// Only a firewall makes a send fail with `EPERM`.
    static func multicastUnsent(on interface: String, _ error: SystemError) -> Finding {
        let fix =
            error.code == EPERM
            ? "allow UDP port 5353 in this machine's firewall" : "check that interface and the kernel's log"
        return Finding(
            .multicastBlocked, about: interface,
            cause: "multicast does not leave through \(interface): we \(error)",
            fix: fix + ", or name peers with Peer=")
    }

    static func multicastUnheard(on interface: String, from peer: Peer) -> Finding {
        Finding(
            .multicastBlocked, about: interface, peer: peer.id,
            cause:
                "multicast from \(peer.label) is not heard on \(interface), though it says that it advertises, "
                + "and its address is in that subnet",
            fix:
                "run `peerctl doctor` there; allow UDP port 5353 in firewalls and multicast on the switch or "
                + "access point, or name peers with Peer=")
    }

    static func mtuBlackHole(_ peer: Peer, on interface: NetworkInterface, lost: Int, limit: Int) -> Finding {
        Finding(
            .mtuBlackHole, about: peer.label,
            cause:
                "packets of \(lost) bytes to \(peer.label) were lost on two links in a row, and ones of \(limit) "
                + "arrive, so peerd keeps to an MTU of \(limit) there",
            fix: "raise the MTU of the switch or tunnel on the way, or lower this machine's with "
                + "`sudo ip link set \(interface.name.shellWord) mtu \(limit)`")
    }

    static func peerAddressFailed(_ address: PeerAddress, _ problem: AddressProblem) -> Finding {
        Finding(
            .peerAddressFailed, about: address.description,
            cause: "Peer= names \(address), which fails: \(problem.advice.cause)",
            fix: problem.advice.fix ?? "ask its user, or take it out of Peer=")
    }
}

extension BluetoothTrouble {
    var finding: Finding {
        let (cause, fix) = wording
        return Finding(.bluetoothUnavailable, cause: "Bluetooth= is set, but \(cause)", fix: fix)
    }

    private var wording: (cause: String, fix: String) {
        switch self {
        case .noBus(let cause):
            ("there is no system bus (\(cause))", "start D-Bus and bluetoothd, or set Bluetooth=no")
        case .noDaemon: ("bluetoothd is not running", "install BlueZ and run `systemctl start bluetooth`")
        case .denied:
            ("the system bus does not let peerd call bluetoothd", "add peerd's user to the group bluetooth")
        case .noAdapter(.any): ("there is no adapter", "plug one in, or set Bluetooth=no")
        case .noAdapter(.named(let name)):
            ("there is no adapter \(name)", "plug it in, or name one from /sys/class/bluetooth")
        case .noLowEnergy(let name):
            ("\(name) cannot advertise over Bluetooth LE", "use an adapter of Bluetooth 4.0 or later")
        case .blocked(let name):
            ("\(name) is blocked", "run `rfkill unblock bluetooth`, and check the machine's radio switch")
        case .unpowered(let name): ("\(name) is powered off", "run `bluetoothctl power on`")
        case .socket(let error) where [EAFNOSUPPORT, EPERM, EACCES].contains(error.code):
            (
                "peerd may not open Bluetooth sockets (\(error.cause.lowercased()))",
                "copy share/peerd/bluetooth.conf, under /usr or /usr/local, into peerd.service.d and restart; "
                    + "a container needs the host's network"
            )
        case .socket(let error): ("peerd \(error)", "check the adapter and the kernel's log")
        case .failed(let action, let cause):
            ("bluetoothd cannot \(action) (\(cause))", "see `journalctl -u bluetooth`")
        }
    }
}
