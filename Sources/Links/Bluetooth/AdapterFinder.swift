import Linux
import Model
import Runtime
import Settings
import Systemd

/// Follows bluetoothd and its adapters, and says which one to use.
final class AdapterFinder {
    struct Adapter: Equatable {
        let bus: Bus
        let path: String
        let endpoint: BluetoothEndpoint
        let isPowered: Bool
        let canAdvertise: Bool

        var name: String { String(path.split(separator: "/").last ?? "") }

        static func == (a: Adapter, b: Adapter) -> Bool {
            a.bus === b.bus && (a.path, a.endpoint) == (b.path, b.endpoint)
        }
    }

    private static let busDaemon = Bus.Interface("org.freedesktop.DBus", of: "org.freedesktop.DBus")

    let choice: BluetoothChoice
    /// Nil until bluetoothd has first answered.
    private(set) var outcome: Result<Adapter, BluetoothTrouble>?

    private let loop: any EventLoop
    private let onChange: () -> Void
    private var bus: Bus?
    private var subscriptions: [Bus.Slot] = []
    private var request: Bus.Slot?

    /// Does nothing until `search`.
    init(_ choice: BluetoothChoice, loop: any EventLoop, onChange: @escaping () -> Void) {
        self.choice = choice
        self.loop = loop
        self.onChange = onChange
    }

    /// Needed only at first and after trouble; bluetoothd announces everything else.
    func search() {
        do throws(SystemError) {
            let bus = if let bus = self.bus { bus } else { try connect() }
            request = bus.call("GetManagedObjects", of: BlueZ.objects, at: "/") { [weak self] reply in
                guard let self else { return }
                report(
                    reply.mapError { BluetoothTrouble($0, action: "list its adapters") }
                        .flatMap { choose(among: $0.first?.entries ?? [:], on: bus) })
            }
        } catch {
            report(.failure(.noBus(error.cause.lowercased())))
        }
    }

    private func connect() throws(SystemError) -> Bus {
        let bus = try Bus(on: loop) { [weak self] in
            guard let self else { return }
            self.bus = nil
            subscriptions = []
            request = nil
            report(.failure(.noBus("it closed the connection")))
        }
        let objectChanged = { [weak self] (_: String, values: [BusValue]) in
            guard let self else { return }
            // Devices come and go all the time, one level further down.
            guard let path = values.first?.text, path.split(separator: "/").count == 3 else { return }
            search()
        }
        subscriptions = [
            bus.subscribe(to: "NameOwnerChanged", of: Self.busDaemon, first: BlueZ.service) {
                [weak self] _, _ in
                guard let self else { return }
                report(.failure(.noDaemon))
                search()
            },
            bus.subscribe(to: "InterfacesAdded", of: BlueZ.objects, handler: objectChanged),
            bus.subscribe(to: "InterfacesRemoved", of: BlueZ.objects, handler: objectChanged),
            bus.subscribe(to: "PropertiesChanged", of: BlueZ.properties, first: BlueZ.adapter.name) {
                [weak self] path, values in
                guard let self else { return }
                guard let isPowered = values.dropFirst().first?["Powered"]?.bool else { return }
                // It may be on again before the search is answered, but our scan has ended all the same.
                if !isPowered, case .success(let adapter)? = outcome, adapter.path == path {
                    report(.failure(.unpowered(adapter: adapter.name)))
                }
                search()
            },
        ]
        self.bus = bus
        return bus
    }

    private func choose(among objects: [String: BusValue], on bus: Bus) -> Result<Adapter, BluetoothTrouble> {
        let adapters = objects.compactMap { path, interfaces -> Adapter? in
            guard let properties = interfaces[BlueZ.adapter.name],
                let endpoint = BluetoothEndpoint(properties: properties)
            else { return nil }
            return Adapter(
                bus: bus, path: path, endpoint: endpoint, isPowered: properties["Powered"]?.bool == true,
                canAdvertise: interfaces[BlueZ.advertising.name] != nil)
        }
        .filter { choice.allows($0.name) }.sorted { $0.path < $1.path }
        let usable = adapters.filter { $0.isPowered && $0.canAdvertise }
        let current = try? outcome?.get()
        if let adapter = usable.first(where: { $0 == current }) ?? usable.first { return .success(adapter) }
        guard let first = adapters.first else { return .failure(.noAdapter(choice)) }
        guard let name = adapters.first(where: { !$0.isPowered })?.name else {
            return .failure(.noLowEnergy(adapter: first.name))
        }
        return .failure(Self.isBlocked(name) ? .blocked(adapter: name) : .unpowered(adapter: name))
    }

    private func report(_ outcome: Result<Adapter, BluetoothTrouble>) {
        self.outcome = outcome
        onChange()
    }

    private static func isBlocked(_ adapter: String) -> Bool {
        let folder = "/sys/class/bluetooth/\(adapter)"
        return ((try? Files.names(in: folder)) ?? []).filter { $0.hasPrefix("rfkill") }.contains { name in
            ["soft", "hard"].contains {
                (try? Files.read("\(folder)/\(name)/\($0)", limit: 16))?.first == UInt8(ascii: "1")
            }
        }
    }
}
