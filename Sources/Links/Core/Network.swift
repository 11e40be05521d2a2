import Discovery
import Linux
import Model

/// The machine's IP networks. `SystemNetwork` is the kernel's, and the simulation has one in memory.
package protocol Network: AnyObject {
    /// Lists the interfaces that are up.
    func interfaces() throws(SystemError) -> [NetworkInterface]

    /// Calls `onChange` when an interface or a route may have changed, for as long as the result is kept.
    func monitor(onChange: @escaping (_ hasRoutingChanged: Bool) -> Void) throws(SystemError) -> AnyObject

    /// The index of the interface that the routing table chooses, if it has a route.
    func outgoingInterface(toward address: IPAddress) throws(SystemError) -> Int?

    /// Our end of a connection to `endpoint`, were one made.
    func source(toward endpoint: Endpoint) throws(SystemError) -> Endpoint?

    func resolve(_ host: String, completion: @escaping (Result<[IPAddress], any Error>) -> Void)

    func dial(_ endpoint: Endpoint, from localPeer: LocalPeer) throws -> any Carrier

    /// Finds a port that is free for TCP and UDP alike.
    func freePort() throws(SystemError) -> UInt16

    /// Opens `localPeer.port` on one interface, or on all. `general` is the one for all, if that is open too.
    func listen(
        on interface: Int?, beside general: (any ListeningPort)?, for localPeer: LocalPeer,
        onCarrier: @escaping (any Carrier, Endpoint) -> Void, onDatagram: @escaping ([UInt8]) -> Void
    ) throws(SystemError) -> any ListeningPort

    /// Joins the mDNS group.
    func join(_ path: MulticastPath, onPacket: @escaping ([UInt8], Endpoint) -> Void) throws(SystemError)
        -> any MulticastMembership
}

/// Takes connections and datagrams, for as long as it is kept.
package protocol ListeningPort: AnyObject {
    func send(_ packet: [UInt8], to endpoint: Endpoint) throws(SystemError)
}

/// Hears the mDNS group on one interface and family, for as long as it is kept.
package protocol MulticastMembership: AnyObject {
    /// Sends from one of the interface's present addresses from now on.
    func chooseSource(on interface: NetworkInterface) throws(SystemError)
    /// Sends to the group unless `endpoint` is given.
    func send(_ packet: [UInt8], to endpoint: Endpoint?) throws(SystemError)
}

extension MulticastMembership {
    package func chooseSource(on interface: NetworkInterface) {}
}
