import Glibc
import Model

/// Look-ups by name.
package enum Names {
    package struct Unresolved: Error, CustomStringConvertible {
        package let description: String
    }

    /// Blocks for as long as the resolver takes.
    package static func addresses(ofHost host: String) throws(Unresolved) -> [IPAddress] {
        var hints = addrinfo()
        hints.ai_socktype = Int32(SOCK_STREAM.rawValue)
        var first: UnsafeMutablePointer<addrinfo>?
        let status = getaddrinfo(host, nil, &hints, &first)
        guard status == 0, let first else {
            throw Unresolved(description: String(cString: gai_strerror(status)))
        }
        defer { freeaddrinfo(first) }
        return sequence(first: first, next: \.pointee.ai_next).compactMap { entry in
            var address = SocketAddress()
            _ = address.fill { destination, _ in
                memcpy(destination, entry.pointee.ai_addr, Int(entry.pointee.ai_addrlen))
            }
            return address.endpoint?.address
        }
    }

    /// As the shell matches file names.
    package static func glob(_ pattern: String, matches name: String) -> Bool {
        fnmatch(pattern, name, 0) == 0
    }
}
