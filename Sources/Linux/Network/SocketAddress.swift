import Glibc
import Model

/// A `sockaddr` of any family.
struct SocketAddress {
    private var storage = sockaddr_storage()
    private var length = socklen_t(MemoryLayout<sockaddr_storage>.size)

    init() {}

    /// `layout` is one of C's `sockaddr_*` structures.
    init<Layout>(layout: Layout) {
        withUnsafeBytes(of: layout) { source in
            withUnsafeMutableBytes(of: &storage) { $0.copyMemory(from: source) }
        }
        length = socklen_t(MemoryLayout<Layout>.size)
    }

    /// For a family that has no structure in Glibc.
    init(bytes: [UInt8]) {
        withUnsafeMutableBytes(of: &storage) { $0.copyBytes(from: bytes) }
        length = socklen_t(bytes.count)
    }

    /// The whole storage, with zeros after the address.
    var bytes: [UInt8] { withUnsafeBytes(of: storage) { Array($0) } }

    init(_ endpoint: Endpoint) { self.init(endpoint.address, port: endpoint.port, scope: endpoint.scope) }

    init(_ address: IPAddress, port: UInt16, scope: Int) {
        switch address.family {
        case .v4:
            var layout = sockaddr_in()
            layout.sin_family = sa_family_t(AF_INET)
            layout.sin_port = port.bigEndian
            withUnsafeMutableBytes(of: &layout.sin_addr) { $0.copyBytes(from: address.bytes) }
            self.init(layout: layout)
        case .v6:
            var layout = sockaddr_in6()
            layout.sin6_family = sa_family_t(AF_INET6)
            layout.sin6_port = port.bigEndian
            layout.sin6_scope_id = UInt32(truncatingIfNeeded: scope)
            withUnsafeMutableBytes(of: &layout.sin6_addr) { $0.copyBytes(from: address.bytes) }
            self.init(layout: layout)
        }
    }

    init(path: String) throws(SystemError) {
        var layout = sockaddr_un()
        guard path.utf8.count < MemoryLayout.size(ofValue: layout.sun_path) else {
            throw SystemError("use \(path) as a socket, whose path may have 107 bytes", code: ENAMETOOLONG)
        }
        layout.sun_family = sa_family_t(AF_UNIX)
        withUnsafeMutableBytes(of: &layout.sun_path) { $0.copyBytes(from: path.utf8) }
        self.init(layout: layout)
    }

    /// Nil unless the family is IPv4 or IPv6.
    var endpoint: Endpoint? {
        withUnsafeBytes(of: storage) { bytes in
            let port = bytes.load(as: sockaddr_in.self).sin_port.bigEndian
            switch Int32(storage.ss_family) {
            case AF_INET:
                return IPAddress(bytes: Array(bytes[4..<8])).map { Endpoint(address: $0, port: port) }
            case AF_INET6:
                let scope = Int(bytes.load(as: sockaddr_in6.self).sin6_scope_id)
                return IPAddress(bytes: Array(bytes[8..<24])).map {
                    Endpoint(address: $0, port: port, scope: scope)
                }
            default:
                return nil
            }
        }
    }

    func lend<Result>(_ body: (UnsafePointer<sockaddr>, socklen_t) -> Result) -> Result {
        withUnsafePointer(to: storage) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { body($0, length) }
        }
    }

    mutating func fill<Result>(
        _ body: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) -> Result
    ) -> Result {
        var length = length
        defer { self.length = length }
        return withUnsafeMutablePointer(to: &storage) {
            $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { body($0, &length) }
        }
    }
}

extension IPAddress.Family {
    var domain: Int32 { self == .v4 ? AF_INET : AF_INET6 }
}
