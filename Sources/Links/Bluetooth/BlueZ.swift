import Model
import Systemd

/// The names by which bluetoothd is spoken to.
enum BlueZ {
    static let service = "org.bluez"
    static let adapter = Bus.Interface("org.bluez.Adapter1", of: service)
    static let advertising = Bus.Interface("org.bluez.LEAdvertisingManager1", of: service)
    static let device = Bus.Interface("org.bluez.Device1", of: service)
    static let objects = Bus.Interface("org.freedesktop.DBus.ObjectManager", of: service)
    static let properties = Bus.Interface("org.freedesktop.DBus.Properties", of: service)
}

extension BluetoothEndpoint {
    /// From the properties of an adapter or a device.
    init?(properties: BusValue, psm: UInt8 = 0) {
        let parts = properties["Address"]?.text?.split(separator: ":") ?? []
        let address = parts.compactMap { UInt8($0, radix: 16) }
        guard parts.count == 6, address.count == 6 else { return nil }
        self.init(address: address, isRandom: properties["AddressType"]?.text == "random", psm: UInt16(psm))
    }
}
