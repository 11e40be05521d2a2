import CLinux
import Glibc
import Model

/// A program that this process runs, with no shell between. It is killed if its owner lets go of it.
/// For a process with one thread.
package final class ChildProcess {
    package enum Ending: Equatable, Sendable, CustomStringConvertible {
        case exited(Int)
        case killed(signal: Int)

        /// As a shell would give it.
        package var status: Int {
            switch self {
            case .exited(let status): status
            case .killed(let signal): 128 + signal
            }
        }

        package var description: String {
            switch self {
            case .exited(let status): "exited with status \(status)"
            case .killed(let signal): "was killed by signal \(signal)"
            }
        }
    }

    /// How long a child has between SIGTERM and SIGKILL.
    package static let grace = Duration.seconds(1)

    /// Readable once the child has ended.
    package let end: FileDescriptor
    private let id: pid_t
    /// As kill(2) takes it: negative for a group.
    private let target: pid_t
    private var ending: Ending?

    /// A nil `output` or `errorOutput` is this process's own. With `leadsGroup`, signals also reach what the
    /// child starts, but it cannot read the terminal.
    package init(
        _ program: Program, variables: [String: [UInt8]], input: FileDescriptor, output: FileDescriptor?,
        errorOutput: FileDescriptor? = nil, leadsGroup: Bool
    ) throws(SystemError) {
        let held = SignalRelay.hold()
        defer { SignalRelay.release(held) }
        let id = try program.spawn(
            variables: variables, input: input, output: output, errorOutput: errorOutput,
            leadsGroup: leadsGroup)
        self.id = id
        target = leadsGroup ? -id : id
        do {
            end = FileDescriptor(owning: try systemCall("watch a process") { open_process(id) })
            try SignalRelay.add(target)
        } catch {
            Glibc.kill(leadsGroup ? -id : id, SIGKILL)
            waitpid(id, nil, 0)
            throw error
        }
    }

    deinit { kill() }

    package var hasEnded: Bool { (try? Poll.wait(for: [.readable(end)], until: .zero)) == [true] }

    /// Asks it to end.
    package func terminate() {
        if ending == nil { Glibc.kill(target, SIGTERM) }
    }

    /// Until `wait`, this reaches the group even if its leader has ended.
    package func kill() {
        if ending == nil { Glibc.kill(target, SIGKILL) }
        wait()
    }

    /// Blocks until it has ended. Afterwards its ID may be another's, so nothing is signalled any more.
    @discardableResult
    package func wait() -> Ending {
        if let ending { return ending }
        _ = try? Poll.wait(for: [.readable(end)], until: nil)
        SignalRelay.remove(target)
        var status: Int32 = 0
        let isKnown = (try? systemCall("wait for a process") { waitpid(id, &status, 0) }) != nil
        let signal = Int(isKnown ? status & 0x7F : SIGKILL)
        let result: Ending = signal == 0 ? .exited(Int(status >> 8 & 0xFF)) : .killed(signal: signal)
        ending = result
        return result
    }
}
