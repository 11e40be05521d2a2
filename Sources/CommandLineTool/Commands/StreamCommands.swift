import ControlClient
import ControlProtocol
import Linux
import Model

private let streamName = Argument(name: "NAME", kind: .label, summary: "The name that the listener uses")
private let handler = Argument.command("Run for each stream, with no shell, on standard input and output")
private let port = Argument(
    name: "PORT", kind: .tcpAddress, summary: "Where to listen: a port on loopback, or HOST:PORT")
private let target = Option(
    name: "to", value: ("HOST:PORT", .tcpAddress), summary: "Join each stream to a new TCP connection")
private let guests = Option(name: Option.guests.name, summary: "Take streams from guests too")
private let untilClosed = Option(
    name: "until-closed", summary: "Exit once the other side has ended, as ssh does, even if input is open")
private let defaultJobs = 64
private let jobs = Option(
    name: "jobs", value: ("N", .number), summary: "Serve at most N streams at once (default: \(defaultJobs))")

extension Context {
    fileprivate var streamOpening: Call {
        Call(Methods.streamOpen) {
            $0.peer = invocation.text(of: .peer)
            $0.name = Label(unchecked: invocation.text(of: streamName))
            $0.endpoint.needsConfirming = true
            $0.timeout = replyTimeout
        }
    }
}

extension Command {
    static let stream = Command(
        name: "stream", usage: ["PEER NAME [--until-closed]"],
        summary: "Join standard input and output to a peer's listener",
        details:
            "Each direction ends by itself; input from a terminal also ends when the peer's bytes do. It exits"
            + " 0 only if both ended cleanly. --timeout limits the wait for the listener (default: 30 s).",
        arguments: [.peer, streamName], options: [untilClosed],
        examples: ["tar c photos | peerctl stream bob backup", "peerctl stream bob camera > clip.h264"],
        run: { context in
            Process.lingerAfterDismissal()
            let client = try context.connect()
            let streams = StreamSet()
            let stream = try CarriedStream(context.streamOpening, on: client, title: "the stream") {
                socket throws(SystemError) in
                try StandardEnd(socket, endsWithPeer: context.invocation.has(untilClosed))
            }
            streams.add(stream)
            try streams.complete(stream, on: client, replyTimeout: context.replyTimeout + Client.margin)
        })

    static let listen = Command(
        name: "listen",
        usage: [
            "NAME [--from PEER]... [--guests]", "NAME [--from PEER]... [--guests] [--jobs N] -- COMMAND...",
            "NAME [--from PEER]... [--guests] [--jobs N] --to HOST:PORT",
        ],
        summary: "Take the streams that peers open under a name",
        details:
            "By itself it joins one stream to standard input and output, as stream does, and exits. With a"
            + " command or --to it serves many. PEERD_FROM, PEERD_NAME, PEERD_TRUSTED and PEERD_STREAM describe"
            + " the stream to a command, and one that fails breaks it. It carries on when the daemon restarts.",
        arguments: [streamName, handler], options: [.audience, .audienceRole, guests, target, jobs],
        examples: [
            "peerctl listen backup | tar x", "peerctl listen log -- journalctl -f",
            "peerctl listen ssh --to localhost:22",
        ],
        check: { invocation in
            try invocation.checkCommand(handler, isRequired: false)
            let hasCommand = !invocation.words(of: handler).isEmpty
            if hasCommand, invocation.has(target) {
                throw invocation.command.misuse("give --to or a command, not both")
            }
            if invocation.has(jobs), !hasCommand, !invocation.has(target) {
                throw invocation.command.misuse("--jobs needs --to or a command")
            }
            guard (1...StreamSet.capacity).contains(invocation.value(of: jobs) ?? defaultJobs) else {
                throw invocation.command.misuse("--jobs takes 1 to \(StreamSet.capacity)")
            }
        },
        run: { context in
            let invocation = context.invocation
            var service: StreamListener.Service?
            if let address: String = invocation.value(of: target) {
                service = .tcp(try TCPAddress(address).resolve())
            } else if let command = try UserCommand.ifGiven(handler, in: context) {
                service = .command(command)
            }
            let listener = try StreamListener(name: invocation[streamName] ?? "", in: context)
            guard let service else { return try listener.serveOne() }
            try listener.serve(service, atOnce: invocation.value(of: jobs) ?? defaultJobs)
        })

    static let forward = Command(
        name: "forward", usage: ["[HOST:]PORT PEER NAME"],
        summary: "Open a stream to a peer for each TCP connection to a port",
        details:
            "A broken stream resets its connection, and the reverse. --timeout limits each wait for the"
            + " listener (default: 30 s). It carries on when the daemon restarts.",
        arguments: [port, .peer, streamName],
        examples: ["peerctl forward 8080 bob web", "peerctl forward 0.0.0.0:8080 bob web"],
        run: { context in
            let address = try TCPAddress(context.invocation[port] ?? "")
            try Forwarder(from: address, opening: context.streamOpening, in: context).run()
        })
}
