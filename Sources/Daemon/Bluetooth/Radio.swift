import Glibc
import Linux
import Model
import Security
import Systemd

/// One adapter in use: it listens for as long as it is kept, and advertises and scans as the settings say.
final class Radio {
    let adapter: AdapterFinder.Adapter
    private(set) var scanner: Scanner? { didSet { scanner?.isAnswering = isAnswering } }
    /// For the scanner. Set it before the first `update`.
    var isAnswering: (Beacon) -> Bool = { _ in false }

    private let node: Node
    private let psm: UInt8
    private let onChange: () -> Void
    private var acceptor: Acceptor?
    private var advertiser: Advertiser?
    private var advertisingTrouble: BluetoothTrouble?
    private var scanningTrouble: BluetoothTrouble?
    private lazy var renewal = Timer(on: node.loop) { [unowned self] in
        advertiser = nil
        update()
    }

    /// `onChange` is called when the devices or the trouble may have changed.
    init(_ adapter: AdapterFinder.Adapter, node: Node, greeter: Greeter, onChange: @escaping () -> Void)
        throws(SystemError)
    {
        let socket = try L2CAPSocket.listen(on: adapter.endpoint)
        guard let psm = L2CAPSocket.localEndpoint(of: socket).flatMap({ UInt8(exactly: $0.psm) }) else {
            throw SystemError("learn the Bluetooth channel that it listens on", code: EADDRNOTAVAIL)
        }
        self.psm = psm
        (self.adapter, self.node, self.onChange) = (adapter, node, onChange)
        acceptor = try Acceptor(socket, node: node) { [unowned self] socket in
            // An adapter stops advertising when it is connected to, and Linux does not start it again.
            renewal.fire(noLaterThan: node.now + .seconds(1))
            // It has none if it has ended already.
            guard let remote = L2CAPSocket.remoteEndpoint(of: socket) else { return }
            do {
                greeter.greet(try L2CAPCarrier(accepted: socket, node: node), from: .bluetooth(remote))
            } catch {
                node.log(.warning, "cannot take a link from Bluetooth \(remote): \(error)")
            }
        }
    }

    var trouble: BluetoothTrouble? { advertisingTrouble ?? scanningTrouble }

    /// Also tries again whatever has failed.
    func update() {
        let uuid = node.settings.service.uuid
        let beacon = node.settings.advertises ? Beacon(id: node.id, psm: psm, run: node.run) : nil
        if advertiser?.beacon != beacon || advertisingTrouble != nil { advertiser = nil }
        if beacon == nil { advertisingTrouble = nil }
        if let beacon, advertiser == nil {
            advertiser = Advertiser(beacon, uuid: uuid, on: adapter) { [unowned self] in
                advertisingTrouble = $0
                onChange()
            }
        }
        if !node.settings.browses || scanningTrouble != nil { scanner = nil }
        if !node.settings.browses { scanningTrouble = nil }
        if node.settings.browses, scanner == nil {
            scanner = Scanner(for: uuid, on: adapter, loop: node.loop, onChange: onChange) { [unowned self] in
                scanningTrouble = $0
                onChange()
            }
        }
    }
}
