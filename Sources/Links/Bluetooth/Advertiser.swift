import Model
import Systemd

/// Has bluetoothd advertise a beacon, for as long as it is kept.
final class Advertiser {
    let beacon: Beacon

    private let adapter: AdapterFinder.Adapter
    /// Never used twice, since bluetoothd may still be letting go of the last.
    private let path = "/peerd/advertisement\(UInt64.random(in: 0 ... .max))"
    private var slots: [Bus.Slot] = []

    /// `report` is told nil once the advertisement is out, and of any trouble then or later.
    init(
        _ beacon: Beacon, uuid: String, on adapter: AdapterFinder.Adapter,
        report: @escaping (BluetoothTrouble?) -> Void
    ) {
        self.beacon = beacon
        self.adapter = adapter
        let properties = BusValue.dictionary([
            "Type": .string("peripheral"), "Discoverable": .bool(true),
            "ServiceData": .dictionary([uuid: .bytes(beacon.bytes)]),
        ])
        let object = adapter.bus.serve(path) { method in
            if method == "GetAll" { return [properties] }
            guard method == "Release" else { return nil }
            report(.failed(action: "advertise", cause: "it dropped the advertisement"))
            return []
        }
        let request = adapter.bus.call(
            "RegisterAdvertisement", of: BlueZ.advertising, at: adapter.path, [.path(path), .dictionary([:])]
        ) { reply in
            guard case .failure(let failure) = reply else { return report(nil) }
            report(BluetoothTrouble(failure, action: "advertise"))
        }
        slots = [object, request]
    }

    deinit {
        adapter.bus.tell("UnregisterAdvertisement", of: BlueZ.advertising, at: adapter.path, [.path(path)])
    }
}
