import CSystemd
import Glibc
import Linux
import Model

/// What a service and systemd tell each other. All of it does nothing without systemd.
package enum ServiceManager {
    package static func ready() { sd_notify(0, "READY=1") }
    package static func reloading() { sd_notify(0, "RELOADING=1") }
    package static func stopping() { sd_notify(0, "STOPPING=1") }
    package static func status(_ line: String) { sd_notify(0, "STATUS=\(line.printable)") }

    /// The loop then pets the watchdog for as long as it turns.
    package static func enableWatchdog(on loop: SystemdLoop) { sd_event_set_watchdog(loop.pointer, 1) }

    /// The listening Unix socket that systemd passed, if any, and whether it is the one at `path`.
    package static func takeSocket(expectedAt path: String) throws(SystemError) -> (
        FileDescriptor, isAtPath: Bool
    )? {
        let stream = Int32(SOCK_STREAM.rawValue)
        for number in SD_LISTEN_FDS_START..<SD_LISTEN_FDS_START + max(0, sd_listen_fds(1))
        where sd_is_socket_unix(number, stream, 1, nil, 0) > 0 {
            let socket = FileDescriptor(owning: number)
            try socket.setNonBlocking()
            return (socket, sd_is_socket_unix(number, stream, 1, path, 0) > 0)
        }
        return nil
    }
}
