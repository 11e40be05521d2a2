import Glibc
import Links
import Linux
import Model
import Runtime
import Store

/// A failure that can be put into words with nothing else at hand.
protocol Explainable: Error {
    var explained: PeerError { get }
}

extension PeerError: Explainable {
    var explained: PeerError { self }
}

extension StoreError: Explainable {
    var explained: PeerError {
        PeerError(
            name,
            kind == .noSpace
                ? "the disk that holds the state directory is full; make room on it"
                : "the database failed: \(self)")
    }
}

/// What is wrong, and what to do about it. They stay apart until they are shown, because a cause may hold
/// text that a peer chose, and that must never pass for our advice.
struct Advice {
    let cause: String
    /// Nil if the user can do nothing here.
    var fix: String?

    var sentence: String { fix.map { "\(cause); \($0)" } ?? cause }
}

extension Advice {
    static let trustUs = "run `sudo peerctl trust ID` there, with the ID that `peerctl id` prints here"
    static let enrol = "join the fleet there, with a token from an administrator's `sudo peerctl fleet token`"

    /// For a dial to an address that a user gave.
    init(_ failure: LinkFailure) {
        let fix =
            switch failure {
            case .excluded: "add that interface to Interface="
            case .wrongKey: "check the address, or make a new ticket"
            case .refused: "see its log"
            case .security, .violation, .closed: "check that it is peerd that listens on that port"
            case .system(let error) where error.isOurs: error.fixHere
            default: "check the address, that peerd runs there, and that no firewall blocks its TCP port"
            }
        self.init(cause: failure.description, fix: fix)
    }
}

extension SystemError {
    /// A dial that fails so has, as a rule, not left this machine.
    var isOurs: Bool {
        ![ECONNREFUSED, ECONNRESET, ETIMEDOUT, EHOSTUNREACH, EHOSTDOWN, EACCES, EPIPE].contains(code)
    }

    /// Only for one that `isOurs`.
    var fixHere: String {
        switch code {
        case ENETUNREACH, EADDRNOTAVAIL, EINVAL: "check this machine's addresses and routes (see `ip route`)"
        case EMFILE, ENFILE: "raise peerd's limit on open files"
        default: "check this machine's firewall, peerd's sandbox and the kernel's log"
        }
    }
}

extension String {
    /// The text, quoted if a shell would read it as anything but one word.
    var shellWord: String {
        guard !allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber || "/._-".contains($0)) }) else {
            return self
        }
        return "'" + unicodeScalars.map { $0 == "'" ? #"'\''"# : String($0) }.joined() + "'"
    }
}

extension PeerError {
    static func notAllowed(_ action: Rule.Action, on topic: String, by peer: String) -> PeerError {
        PeerError(
            .notAllowed,
            "no rule of \(peer) allows this machine \(action.phrase(on: topic)); see `peerctl allowed` there"
        )
    }
}
