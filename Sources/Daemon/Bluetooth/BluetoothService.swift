import Linux
import Model
import Settings
import Systemd

/// Keeps a radio going while `Bluetooth=` asks for one, whatever happens to the adapter or to bluetoothd.
final class BluetoothService {
    private static let retryInterval = Duration.seconds(5)

    /// `finding` or `isWorking` may have changed.
    var onChange: (() -> Void)?

    private let node: Node
    private let greeter: Greeter
    private let sightings: Sightings
    private var finder: AdapterFinder?
    private var radio: Radio?
    private var obstacle: BluetoothTrouble?
    private lazy var retry = Timer(on: node.loop) { [unowned self] in finder?.search() }

    init(node: Node, roster: Roster, greeter: Greeter, admission: Admission) {
        (self.node, self.greeter) = (node, greeter)
        sightings = Sightings(node: node, roster: roster, admission: admission)
    }

    var finding: Finding? { (obstacle ?? radio?.trouble)?.finding }
    var isWorking: Bool { radio != nil && finding == nil }

    /// Call when the settings have changed, and on sleeping and waking.
    func update() {
        let choice = node.isAwake ? node.settings.bluetooth : nil
        if choice != finder?.choice {
            finder = choice.map { AdapterFinder($0, loop: node.loop) { [unowned self] in useAdapter() } }
            finder?.search()
        }
        useAdapter()
    }

    /// The peer has said that it is going.
    func drop(_ id: PeerID) { radio?.scanner?.forget(shortID: Beacon.shortID(of: id)) }

    private func useAdapter() {
        do throws(BluetoothTrouble) {
            obstacle = nil
            let adapter = try finder?.outcome?.get()
            if adapter != radio?.adapter {
                radio = nil
                if let adapter { radio = try start(adapter) }
            }
        } catch {
            (radio, obstacle) = (nil, error)
        }
        radio?.update()
        node.carriers.bluetooth = radio.map { radio in
            { [unowned node, from = radio.adapter.endpoint] in
                L2CAPCarrier(dialling: $0, from: from, node: node)
            }
        }
        report()
    }

    private func start(_ adapter: AdapterFinder.Adapter) throws(BluetoothTrouble) -> Radio {
        do {
            let radio = try Radio(adapter, node: node, greeter: greeter) { [unowned self] in report() }
            radio.isAnswering = { [sightings] in
                sightings.peers(fitting: $0.shortID).contains(where: \.isConnected)
            }
            node.log(.info, "using the Bluetooth adapter \(adapter.name)")
            return radio
        } catch {
            throw .socket(error)
        }
    }

    private func report() {
        sightings.update(Array((radio?.scanner?.devices ?? [:]).values))
        if finding == nil {
            retry.fire(at: nil)
        } else {
            retry.fire(noLaterThan: node.now + Self.retryInterval)
        }
        onChange?()
    }
}
