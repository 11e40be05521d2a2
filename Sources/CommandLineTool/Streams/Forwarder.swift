import ControlClient
import ControlProtocol
import Glibc
import Linux
import Model

/// Runs `forward`: opens a stream for each TCP connection.
final class Forwarder {
    /// After a failure to accept, which would otherwise repeat at once.
    private static let pause = Duration.seconds(1)

    private let context: Context
    private let opening: Call
    private let listeners: [FileDescriptor]
    private let streams = StreamSet()
    private let daemon: LastingClient
    /// Connections that came while the daemon was away, oldest first.
    private var waiting = Queue<(connection: FileDescriptor, until: Instant)>()
    private var pausedUntil: Instant?

    init(from address: TCPAddress, opening: Call, in context: Context) throws {
        self.context = context
        self.opening = opening
        daemon = try LastingClient(
            context, setUp: { try $0.call(Methods.daemonID) }, onLoss: streams.loseDaemon)
        let bound = try Self.listen(at: address.resolve())
        listeners = bound
        let places = bound.compactMap { $0.localEndpoint?.text(zone: address.zone) }
        context.console.note("listening on \(places.joined(separator: " and "))")
    }

    func run() throws {
        while true {
            if pausedUntil.hasPassed { pausedUntil = nil }
            _ = try streams.turn(
                until: .earliest(pausedUntil, waiting.first?.until),
                orForAny: isAccepting ? listeners.map { .readable($0) } : []
            ) { try daemon.next(until: $0, orForAny: $1) }
            streams.sweep(noting: context.console)
            do {
                try acceptConnections()
                try openStreams()
            } catch {
                context.console.note(error.description)
                pausedUntil = SystemClock.now + Self.pause
            }
        }
    }

    /// An address that this machine lacks, such as `::1` without IPv6, is passed over if another will do.
    private static func listen(at endpoints: [Endpoint]) throws(SystemError) -> [FileDescriptor] {
        var sockets: [FileDescriptor] = []
        for endpoint in endpoints {
            do { sockets.append(try TCPSocket.listen(at: endpoint)) } catch {
                let isLastHope = sockets.isEmpty && endpoint == endpoints.last
                guard [EADDRNOTAVAIL, EAFNOSUPPORT].contains(error.code), !isLastHope else { throw error }
            }
        }
        return sockets
    }

    /// Further connections wait in the kernel's backlog.
    private var isAccepting: Bool { pausedUntil == nil && streams.count + waiting.count < StreamSet.capacity }

    private func acceptConnections() throws(SystemError) {
        for listener in listeners where isAccepting {
            guard let connection = try listener.accept() else { continue }
            TCPEnd.prepare(connection)
            waiting.append((connection, SystemClock.now + context.replyTimeout))
        }
    }

    private func openStreams() throws(SystemError) {
        while let (connection, until) = waiting.first, daemon.client != nil || SystemClock.now >= until {
            _ = waiting.popFirst()
            let title = "the connection from \(connection.remoteEndpoint?.text(zone: nil) ?? "a client")"
            guard let client = daemon.client else {
                context.console.note("\(title): the daemon is still away")
                continue
            }
            streams.add(
                try CarriedStream(opening, on: client, title: title) {
                    TCPEnd($0, connection: connection)
                })
        }
    }
}
