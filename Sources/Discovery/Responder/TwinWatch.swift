import Model

/// Notices our own ID advertised by another run.
struct TwinWatch {
    /// Kept when we stop advertising, since echoes may still arrive.
    var ownRun: Nonce?
    private let instance: DNSName
    private var reports = Throttle(period: .seconds(30))

    init(instance: DNSName) { self.instance = instance }

    /// The twin's advertised port, if the response holds it, at the address that the response came from.
    mutating func twin(in response: [DNSRecord], from source: Endpoint, now: Instant) -> Endpoint? {
        var port = source.port
        var isTwin = false
        for record in response where record.ttlSeconds > 0 && record.name == instance {
            if case .service(_, _, let advertised, _) = record.content { port = advertised }
            if case .text(let data) = record.content, let run = PeerText.run(in: data) {
                isTwin = isTwin || run != ownRun?.description
            }
        }
        guard isTwin, reports.admits(at: now) else { return nil }
        return Endpoint(address: source.address, port: port, scope: source.scope)
    }
}
