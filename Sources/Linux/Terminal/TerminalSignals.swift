import CLinux
import Glibc

/// The signals that concern whoever has changed a terminal, held back so that it can tidy up first.
package final class TerminalSignals {
    package enum Signal {
        case resized
        /// One that ends, stops or continues the process.
        case other(Int32)
    }

    /// Of `signalfd_siginfo`, which starts with the signal's number.
    private static let recordBytes = 128

    /// Readable while a signal is held.
    package let descriptor: FileDescriptor
    private var set = sigset_t()

    package init() throws(SystemError) {
        var set = sigset_t()
        sigemptyset(&set)
        for number in [
            SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH,
        ] {
            sigaddset(&set, number)
        }
        descriptor = FileDescriptor(
            owning: try systemCall("watch for signals") { signalfd(-1, &set, O_NONBLOCK | O_CLOEXEC) })
        self.set = set
    }

    package func hold() { pthread_sigmask(SIG_BLOCK, &set, nil) }

    package func release() { pthread_sigmask(SIG_UNBLOCK, &set, nil) }

    package func next() throws(SystemError) -> Signal? {
        guard let record = try descriptor.read(upTo: Self.recordBytes) else { return nil }
        let number = record.withUnsafeBytes { $0.loadUnaligned(as: Int32.self) }
        return number == SIGWINCH ? .resized : .other(number)
    }

    /// Call after `release`. Returns only if the process lives on.
    package func obey(_ number: Int32) { raise(number) }
}
