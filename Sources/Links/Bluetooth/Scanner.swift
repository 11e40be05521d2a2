import Model
import Runtime
import Systemd

/// Has bluetoothd scan, and keeps the devices that advertise our service, for as long as it is kept.
final class Scanner {
    struct Device {
        var beacon: Beacon
        /// Nil while bluetoothd is being asked.
        var endpoint: BluetoothEndpoint?
        var heardAt: Instant
        fileprivate var isConnected = false
        fileprivate var request: Bus.Slot?
    }

    /// Past this, the device that was heard longest ago gives way.
    private static let maxDevices = 64
    /// An adapter may report a device only once a scan, and the kernel starts one about every 11 s.
    private static let silence = Duration.seconds(35)

    /// See `BluetoothService.isAnswering`.
    var isAnswering: (Beacon) -> Bool = { _ in false }
    /// By object path.
    private(set) var devices: [String: Device] = [:]

    private let adapter: AdapterFinder.Adapter
    private let uuid: String
    private let loop: any EventLoop
    private let onChange: () -> Void
    private var slots: [Bus.Slot] = []
    private lazy var timer = Timer(on: loop) { [weak self] in self?.dropSilent() }

    /// `report` is told nil once the scan runs, or why it does not.
    init(
        for uuid: String, on adapter: AdapterFinder.Adapter, loop: any EventLoop,
        onChange: @escaping () -> Void,
        report: @escaping (BluetoothTrouble?) -> Void
    ) {
        self.uuid = uuid
        self.adapter = adapter
        self.loop = loop
        self.onChange = onChange
        let bus = adapter.bus
        slots = [
            bus.subscribe(to: "InterfacesAdded", of: BlueZ.objects) { [weak self] _, values in
                if let path = values.first?.text { self?.update(path, with: values.last?[BlueZ.device.name]) }
            },
            bus.subscribe(to: "PropertiesChanged", of: BlueZ.properties, first: BlueZ.device.name) {
                [weak self] path, values in self?.update(path, with: values.dropFirst().first)
            },
        ]
        // bluetoothd's filter by UUID does not look at service data.
        let filter = BusValue.dictionary(["Transport": .string("le"), "DuplicateData": .bool(true)])
        bus.tell("SetDiscoveryFilter", of: BlueZ.adapter, at: adapter.path, [filter])
        slots.append(
            bus.call("StartDiscovery", of: BlueZ.adapter, at: adapter.path) { reply in
                guard case .failure(let failure) = reply else { return report(nil) }
                report(BluetoothTrouble(failure, action: "scan"))
            })
    }

    deinit { adapter.bus.tell("StopDiscovery", of: BlueZ.adapter, at: adapter.path) }

    /// Until they are heard again.
    func forget(shortID: [UInt8]) {
        devices = devices.filter { $0.value.beacon.shortID != shortID }
        onChange()
    }

    private func update(_ path: String, with properties: BusValue?) {
        guard let properties, path.hasPrefix(adapter.path + "/") else { return }
        if let beacon = properties["ServiceData"]?[uuid]?.bytes.flatMap(Beacon.init) {
            heard(beacon, from: path)
        }
        if let isConnected = properties["Connected"]?.bool {
            devices[path]?.isConnected = isConnected
            devices[path]?.heardAt = loop.now
        }
        if !devices.isEmpty { timer.fire(noLaterThan: loop.now + Self.silence) }
    }

    private func heard(_ beacon: Beacon, from path: String) {
        guard devices[path]?.beacon != beacon else {
            devices[path]?.heardAt = loop.now
            return
        }
        if devices[path] == nil, devices.count >= Self.maxDevices,
            let oldest = devices.min(by: { $0.value.heardAt < $1.value.heardAt })
        {
            devices[oldest.key] = nil
        }
        // A change of properties does not say whose they are.
        let request = adapter.bus.call("GetAll", of: BlueZ.properties, at: path, [.string(BlueZ.device.name)])
        {
            [weak self] reply in
            guard let self else { return }
            let properties = (try? reply.get().first) ?? .other
            devices[path]?.endpoint = BluetoothEndpoint(properties: properties, psm: beacon.psm)
            devices[path]?.isConnected = properties["Connected"]?.bool == true
            if devices[path]?.endpoint == nil { devices[path] = nil }
            onChange()
        }
        devices[path] = Device(beacon: beacon, heardAt: loop.now, request: request)
    }

    private func dropSilent() {
        let now = loop.now
        for (path, device) in devices where now - device.heardAt >= Self.silence {
            devices[path]?.heardAt = now
            if !device.isConnected || !isAnswering(device.beacon) { devices[path] = nil }
        }
        timer.fire(at: devices.values.map { $0.heardAt + Self.silence }.min())
        onChange()
    }
}
