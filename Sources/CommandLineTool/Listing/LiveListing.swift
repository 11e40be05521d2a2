import ControlClient
import ControlProtocol
import Linux
import Model

/// Runs `list --watch`. On a terminal it draws the table over the last one, and elsewhere it
/// prints each new one.
struct LiveListing {
    /// Gathers a burst of changes into one table.
    private static let settleTime = Duration.milliseconds(100)
    /// Round trips change with no event.
    private static let redrawInterval = Duration.seconds(2)

    private let query: PeerListing.Query
    private let context: Context
    private let drawsInPlace: Bool

    init(_ query: PeerListing.Query, in context: Context) {
        self.query = query
        self.context = context
        drawsInPlace = context.console.isTerminal && Screen.isPossible && !context.wantsJSON
    }

    /// It ends only by failing, as at its timeout.
    func run() throws {
        let deadline = context.deadlineFromNow()
        let daemon = try LastingClient(context) { client in
            try client.call(Methods.eventSubscribe) {
                $0.types = (PeerFeed.types + (query.keys.isEmpty ? [] : [.value])).map(\.rawValue)
                $0.topics = query.keys
            }
        }
        var shown: [[String]]?
        var due: Instant? = SystemClock.now
        weak var listedOn: Client?
        while !deadline.hasPassed {
            if let client = daemon.client, client !== listedOn || due.hasPassed {
                listedOn = client
                due = drawsInPlace ? SystemClock.now + Self.redrawInterval : nil
                do {
                    let listing = try PeerListing(query, on: client)
                    if drawsInPlace || listing.essence != shown { try show(listing, isFirst: shown == nil) }
                    shown = listing.essence
                } catch let failure as CallFailure {
                    try daemon.survive(failure)
                }
            }
            let wake = Instant.earliest(deadline, daemon.client == nil ? nil : due)
            switch try daemon.next(until: wake, orForAny: [.closed(context.console.output)]) {
            case .event: due = .earliest(due, SystemClock.now + Self.settleTime)
            case .otherReady: throw Console.ReaderGone()
            case .reply, .timedOut: break
            }
        }
        throw context.timedOut()
    }

    private func show(_ listing: PeerListing, isFirst: Bool) throws {
        let console = context.console
        guard !context.wantsJSON else { return try console.print(json: listing.fields) }
        let lines = listing.isEmpty ? [query.whyEmpty] : listing.lines(on: console)
        guard drawsInPlace else { return try console.print(lines: (isFirst ? [] : [""]) + lines) }
        let room = max(2, ((try? Terminal().size.rows) ?? 24) - 1)
        let fitting =
            lines.count <= room ? lines : lines.prefix(room - 1) + ["and \(lines.count - room + 1) more"]
        let frame = fitting.map { $0 + Control.eraseToEnd + "\n" }.joined()
        try console.write(Array((Control.topLeft + Control.withoutWrapping(frame) + Control.eraseBelow).utf8))
    }
}
