import Glibc
import Linux
import Model
import Runtime
import Security

/// One adapter in use: it listens for as long as it is kept, and advertises and scans as the settings say.
final class Radio {
    let adapter: AdapterFinder.Adapter
    private(set) var scanner: Scanner? { didSet { scanner?.isAnswering = isAnswering } }
    /// For the scanner. Set it before the first `update`.
    var isAnswering: (Beacon) -> Bool = { _ in false }

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let psm: UInt8
    private let onChange: () -> Void
    private var acceptor: Acceptor?
    private var advertiser: Advertiser?
    private var advertisingTrouble: BluetoothTrouble?
    private var scanningTrouble: BluetoothTrouble?
    private lazy var renewal = Timer(on: runtime.loop) { [weak self] in
        self?.advertiser = nil
        self?.update()
    }

    /// `onChange` is called when the devices or the trouble may have changed.
    init(
        _ adapter: AdapterFinder.Adapter, localPeer: LocalPeer, acceptor handshakes: HandshakeAcceptor,
        onChange: @escaping () -> Void
    ) throws(SystemError) {
        let socket = try L2CAPSocket.listen(on: adapter.endpoint)
        guard let psm = L2CAPSocket.localEndpoint(of: socket).flatMap({ UInt8(exactly: $0.psm) }) else {
            throw SystemError("learn the Bluetooth channel that it listens on", code: EADDRNOTAVAIL)
        }
        self.psm = psm
        self.adapter = adapter
        self.localPeer = localPeer
        self.onChange = onChange
        runtime = localPeer.runtime
        acceptor = try Acceptor(socket, runtime: runtime) { [weak self, runtime] socket in
            // An adapter stops advertising when it is connected to, and Linux does not start it again.
            self?.renewal.fire(noLaterThan: runtime.now + .seconds(1))
            // It has no remote end if it has ended already.
            guard let remote = L2CAPSocket.remoteEndpoint(of: socket) else { return }
            do {
                handshakes.accept(
                    try L2CAPCarrier(accepted: socket, localPeer: localPeer), from: .bluetooth(remote))
            } catch {
                runtime.log(.warning, "cannot take a link from Bluetooth \(remote): \(error)")
            }
        }
    }

    var trouble: BluetoothTrouble? { advertisingTrouble ?? scanningTrouble }

    /// Also tries again whatever has failed.
    func update() {
        let uuid = runtime.settings.service.uuid
        let beacon =
            runtime.settings.advertises ? Beacon(id: localPeer.id, psm: psm, run: localPeer.run) : nil
        if advertiser?.beacon != beacon || advertisingTrouble != nil { advertiser = nil }
        if beacon == nil { advertisingTrouble = nil }
        if let beacon, advertiser == nil {
            advertiser = Advertiser(beacon, uuid: uuid, on: adapter) { [weak self] in
                self?.advertisingTrouble = $0
                self?.onChange()
            }
        }
        if !runtime.settings.browses || scanningTrouble != nil { scanner = nil }
        if !runtime.settings.browses { scanningTrouble = nil }
        if runtime.settings.browses, scanner == nil {
            scanner = Scanner(for: uuid, on: adapter, loop: runtime.loop, onChange: onChange) { [weak self] in
                self?.scanningTrouble = $0
                self?.onChange()
            }
        }
    }
}
