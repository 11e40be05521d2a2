/// Where a user says that a peer is: `host`, `host:port`, `[fe80::1%eth0]:port`, or a ticket.
package struct PeerAddress: Hashable, Sendable, CustomStringConvertible {
    package enum Target: Hashable, Sendable {
        /// `host` is a name or an address; `zone` is an interface.
        case host(String, zone: String?, port: UInt16)
        case ticket(Ticket)
    }

    package let target: Target
    package let description: String

    package init(_ text: String) throws(PeerError) {
        let text = text.trimmed
        if text.lowercased().hasPrefix(Ticket.prefix), UInt16(text.dropFirst(Ticket.prefix.count)) == nil {
            let ticket = try Ticket(text)
            (target, description) = (.ticket(ticket), "the ticket of \(ticket.id.short)")
            return
        }
        let invalid = PeerError.invalid("\(text.quoted) is not a host, a host:port or a ticket")
        var (host, port) = (text, String(Release.defaultPort))
        if text.hasPrefix("["), let (inside, rest) = text.cut(at: "]") {
            guard rest.isEmpty || rest.hasPrefix(":") else { throw invalid }
            (host, port) = (String(inside.dropFirst()), rest.isEmpty ? port : String(rest.dropFirst()))
        } else if let (before, after) = text.cut(at: ":"), !after.contains(":") {
            (host, port) = (before, after)
        }
        let (name, zone): (String, String?) = host.cut(at: "%").map { ($0, $1) } ?? (host, nil)
        let isHostName =
            name.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber || "-._".contains($0)) }
            && name.contains(where: \.isLetter) && name.count <= 253 && zone == nil
        for scalar in (zone ?? "").unicodeScalars {
            let isStray = scalar.properties.isWhitespace || ":/[]".unicodeScalars.contains(scalar)
            guard !isStray, !scalar.steersTerminal else { throw invalid }
        }
        guard isHostName || IPAddress(name) != nil, zone != "", let number = UInt16(port), number != 0 else {
            throw invalid
        }
        (target, description) = (.host(name, zone: zone, port: number), text.printable)
    }

    /// The key that must answer, if the address says.
    package var id: PeerID? { if case .ticket(let ticket) = target { ticket.id } else { nil } }
}
