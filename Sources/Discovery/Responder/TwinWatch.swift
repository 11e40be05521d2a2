import Model

/// Notices our own ID advertised by another run.
struct TwinWatch {
    /// Kept when we stop advertising, since echoes may still arrive.
    var ownRun: Nonce?
    private let instance: DNSName
    private var reports = Throttle(period: .seconds(30))

    init(instance: DNSName) { self.instance = instance }

    /// Where the twin says that it listens. The response's source stands in for what it leaves out, and
    /// is preferred if it is one of the twin's addresses; it may instead be a reflector's.
    mutating func twin(
        in response: [DNSRecord], from source: Endpoint, on interface: NetworkInterface, now: Instant
    ) -> Endpoint? {
        var port = source.port
        var host: DNSName?
        var isTwin = false
        for record in response where record.ttlSeconds > 0 && record.name == instance {
            if case .service(_, _, let advertised, let target) = record.content {
                (port, host) = (advertised, target)
            }
            if case .text(let data) = record.content, let run = PeerText.run(in: data) {
                isTwin = isTwin || run != ownRun?.description
            }
        }
        guard isTwin, reports.admits(at: now) else { return nil }
        let advertised: [Endpoint] = response.compactMap { record in
            guard record.name == host, case .address(let address) = record.content,
                address.namesAHost(onLoopback: interface.isLoopback)
            else { return nil }
            return Endpoint(address: address, port: port, scope: interface.index)
        }
        let sender = Endpoint(address: source.address, port: port, scope: interface.index)
        return advertised.contains(sender) ? sender : advertised.bestFirst.first ?? sender
    }
}
