import ControlClient
import Glibc
import Linux
import Model

/// `[HOST:]PORT`, where no host means loopback.
struct TCPAddress: Equatable, CustomStringConvertible {
    let host: String?
    let zone: String?
    let port: UInt16
    let description: String

    init(_ text: String) throws(PeerError) {
        description = text.printable
        if let number = UInt16(text), number != 0 {
            (host, zone, port) = (nil, nil, number)
        } else if case .host(let name, let interface, let number)? = try? PeerAddress(text).target,
            text.hasPrefix("[") ? !text.hasSuffix("]") : text.count(where: { $0 == ":" }) == 1
        {
            (host, zone, port) = (name, interface, number)
        } else {
            throw .invalid("\(text.quoted) is not PORT, HOST:PORT or [IPv6]:PORT, with a port of 1 to 65535")
        }
    }

    /// Blocks for as long as the resolver takes, so it is for before any stream is carried.
    func resolve() throws(PeerError) -> [Endpoint] {
        let scope = zone.map { Int(if_nametoindex($0)) }
        if let zone, scope == 0 { throw PeerError(.systemError, "there is no interface \(zone.quoted)") }
        var addresses = ["127.0.0.1", "::1"].compactMap { IPAddress($0) }
        if let host {
            do { addresses = try Names.addresses(ofHost: host) } catch {
                throw PeerError(.systemError, "cannot look up \(host.quoted): \(error)")
            }
        }
        var seen: Set<IPAddress> = []
        return addresses.filter { seen.insert($0).inserted }.map {
            Endpoint(address: $0, port: port, scope: scope ?? 0)
        }
    }
}
