import ControlClient
import ControlProtocol
import Model

extension Command {
    static let metrics = Command(
        name: "metrics", summary: "Print counters and gauges in Prometheus's text format",
        examples: ["peerctl metrics", "peerctl metrics > peerd.prom"],
        run: { context in
            let result = try context.call(Methods.daemonMetrics)
            guard !context.wantsJSON else { return try context.console.print(json: result.fields) }
            let text = try result.value.text
            guard context.console.isTerminal else { return try context.console.write(Array(text.utf8)) }
            // Labels hold peers' names.
            try context.console.print(lines: text.split(separator: "\n").map { String($0).printable })
        })
}
