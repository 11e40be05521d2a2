import Glibc
import Linux

/// What is wrong, and what to do about it. They stay apart until they are shown, because a cause may hold text
/// that a peer chose, and that must never pass for our advice.
struct Advice {
    let cause: String
    /// Nil if the user can do nothing here.
    var fix: String?

    var sentence: String { fix.map { "\(cause); \($0)" } ?? cause }
}

extension Advice {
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
