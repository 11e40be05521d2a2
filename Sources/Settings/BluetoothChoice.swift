import Model

/// Which adapter `Bluetooth=` asks for.
package enum BluetoothChoice: Equatable, Sendable {
    case any
    case named(String)

    init(adapter name: String) throws(PeerError) {
        guard name.hasPrefix("hci"), let index = UInt16(name.dropFirst(3)), name == "hci\(index)" else {
            throw .invalid("\(name.quoted) is not yes, no or an adapter such as hci0")
        }
        self = .named(name)
    }

    package func allows(_ adapter: String) -> Bool { self == .any || self == .named(adapter) }
}
