import Linux
import Settings
import Systemd

/// Why Bluetooth, or a part of it, does not work.
package enum BluetoothTrouble: Error {
    case noBus(String)
    case noDaemon
    case denied
    case noAdapter(BluetoothChoice)
    case noLowEnergy(adapter: String)
    case blocked(adapter: String)
    case unpowered(adapter: String)
    case socket(SystemError)
    /// `action` follows "cannot".
    case failed(action: String, cause: String)

    init(_ failure: Bus.Failure, action: String) {
        switch failure.name.split(separator: ".").last {
        case "ServiceUnknown", "NameHasNoOwner": self = .noDaemon
        case "AccessDenied": self = .denied
        default: self = .failed(action: action, cause: failure.description.printable)
        }
    }
}
