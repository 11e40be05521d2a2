import Links
import Model
import Security
import Session

/// The sealed datagrams of one link. Its keys serve until the session has a new link, or ends.
final class DatagramFlow: DatagramSink {
    /// What IPv6 carries on any link without fragments.
    static let maxDatagramBytes = 1232

    let peer: Peer
    let link: Link
    let address: IPAddress

    private let listener: Listener
    /// Nil if the peer does not listen.
    private let endpoint: Endpoint?
    private let sealer: DatagramSeal
    private let opener: DatagramSeal
    private var window = ReplayWindow()

    /// Nil unless the peer's active link is a direct one over IP.
    init?(to peer: Peer, through listener: Listener) {
        guard let active = peer.activeLink, let address = active.link.remote.endpoint?.address,
            let binding = active.link.binding
        else { return nil }
        let cipher = active.hello.has(.chachaDatagrams) ? binding.cipher : .aes128GCM
        let isDialler = active.link.isOutgoing
        guard
            let sealer = try? DatagramSeal(binding, cipher: cipher, fromDialler: isDialler, isSealing: true),
            let opener = try? DatagramSeal(binding, cipher: cipher, fromDialler: !isDialler, isSealing: false)
        else { return nil }
        self.peer = peer
        self.listener = listener
        self.address = address
        self.sealer = sealer
        self.opener = opener
        link = active.link
        peer.log(.debug, "datagrams to \(peer.label) use \(cipher.tlsName)")
        endpoint = active.listeningAddress?.endpoint
    }

    /// What the peer's datagrams start with.
    var tag: UInt64 { opener.tag }

    /// The headers of IP and UDP, and the seal.
    var overheadBytes: Int { address.family.headerBytes + 8 + DatagramSeal.overheadBytes }

    var plaintextRoom: Int {
        let limit = peer.localPeer.pathMTUs[address].limit ?? .max
        return min(Self.maxDatagramBytes - DatagramSeal.overheadBytes, limit - overheadBytes)
    }

    func transmit(_ datagram: Datagram) {
        guard peer.localPeer.isAwake, let endpoint, let packet = sealer.seal(datagram.encoded) else { return }
        listener.send(packet, to: endpoint, interface: link.interface)
    }

    /// Nil if it is forged, replayed or malformed.
    func open(_ packet: [UInt8]) -> Datagram? {
        guard peer.localPeer.isAwake, let (counter, plaintext) = opener.open(packet), window.accept(counter)
        else {
            return nil
        }
        return Datagram(plaintext)
    }
}
