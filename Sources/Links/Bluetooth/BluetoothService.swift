import Linux
import Model
import Runtime
import Settings

/// Keeps a radio going while `Bluetooth=` asks for one, whatever happens to the adapter or to bluetoothd.
package final class BluetoothService {
    private static let retryInterval = Duration.seconds(5)

    /// Called with all the devices that are heard, whenever they may have changed.
    package var onDevices: (([BluetoothEndpoint: Beacon]) -> Void)?
    /// Many adapters do not advertise while connected. Such a device is kept if this says
    /// that its peer answers.
    package var isAnswering: (Beacon) -> Bool = { _ in false }

    private let localPeer: LocalPeer
    private let runtime: Runtime
    private let acceptor: HandshakeAcceptor
    private var finder: AdapterFinder?
    private var radio: Radio?
    private var adapterTrouble: BluetoothTrouble?
    private lazy var retry = Timer(on: runtime.loop) { [weak self] in self?.finder?.search() }

    package init(localPeer: LocalPeer, acceptor: HandshakeAcceptor) {
        self.localPeer = localPeer
        self.acceptor = acceptor
        runtime = localPeer.runtime
    }

    package var trouble: BluetoothTrouble? { adapterTrouble ?? radio?.trouble }
    package var isWorking: Bool { radio != nil && trouble == nil }

    /// Call when the settings have changed, and on sleeping and waking.
    package func update() {
        let choice = localPeer.isAwake ? runtime.settings.bluetooth : nil
        if choice != finder?.choice {
            finder = choice.map {
                AdapterFinder($0, loop: runtime.loop) { [weak self] in self?.useAdapter() }
            }
            finder?.search()
        }
        useAdapter()
    }

    /// The peer has said that it is going.
    package func drop(_ id: PeerID) { radio?.scanner?.forget(shortID: Beacon.shortID(of: id)) }

    private func useAdapter() {
        do throws(BluetoothTrouble) {
            adapterTrouble = nil
            let adapter = try finder?.outcome?.get()
            if adapter != radio?.adapter {
                radio = nil
                if let adapter { radio = try start(adapter) }
            }
        } catch {
            radio = nil
            adapterTrouble = error
        }
        radio?.update()
        localPeer.dialBluetooth = (radio?.adapter.endpoint).map { adapter in
            { L2CAPCarrier(dialling: $0, from: adapter, localPeer: $1) }
        }
        report()
    }

    private func start(_ adapter: AdapterFinder.Adapter) throws(BluetoothTrouble) -> Radio {
        do {
            let radio = try Radio(adapter, localPeer: localPeer, acceptor: acceptor) { [weak self] in
                self?.report()
            }
            radio.isAnswering = isAnswering
            runtime.log(.info, "using the Bluetooth adapter \(adapter.name)")
            return radio
        } catch {
            throw .socket(error)
        }
    }

    private func report() {
        var devices: [BluetoothEndpoint: Beacon] = [:]
        for device in (radio?.scanner?.devices ?? [:]).values {
            if let endpoint = device.endpoint { devices[endpoint] = device.beacon }
        }
        onDevices?(devices)
        if trouble == nil {
            retry.fire(at: nil)
        } else {
            retry.fire(noLaterThan: runtime.now + Self.retryInterval)
        }
        runtime.health.suggestCheckup()
    }
}
