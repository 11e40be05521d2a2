import Glibc
import Linux
import Settings
import Systemd

/// Why Bluetooth, or a part of it, does not work.
enum BluetoothTrouble: Error {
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

    var finding: Finding {
        let (cause, fix) = wording
        return Finding(kind: .bluetoothUnavailable, cause: "Bluetooth= is set, but \(cause)", fix: fix)
    }

    private var wording: (cause: String, fix: String) {
        switch self {
        case .noBus(let cause):
            ("there is no system bus (\(cause))", "start D-Bus and bluetoothd, or set Bluetooth=no")
        case .noDaemon: ("bluetoothd is not running", "install BlueZ and run `systemctl start bluetooth`")
        case .denied:
            ("the system bus does not let peerd call bluetoothd", "add peerd's user to the group bluetooth")
        case .noAdapter(.any): ("there is no adapter", "plug one in, or set Bluetooth=no")
        case .noAdapter(.named(let name)):
            ("there is no adapter \(name)", "plug it in, or name one from /sys/class/bluetooth")
        case .noLowEnergy(let name):
            ("\(name) cannot advertise over Bluetooth LE", "use an adapter of Bluetooth 4.0 or later")
        case .blocked(let name):
            ("\(name) is blocked", "run `rfkill unblock bluetooth`, and check the machine's radio switch")
        case .unpowered(let name): ("\(name) is powered off", "run `bluetoothctl power on`")
        case .socket(let error) where [EAFNOSUPPORT, EPERM, EACCES].contains(error.code):
            (
                "peerd may not open Bluetooth sockets (\(error.cause.lowercased()))",
                "copy share/peerd/bluetooth.conf, under /usr or /usr/local, into peerd.service.d and restart; "
                    + "a container needs the host's network"
            )
        case .socket(let error): ("peerd \(error)", "check the adapter and the kernel's log")
        case .failed(let action, let cause):
            ("bluetoothd cannot \(action) (\(cause))", "see `journalctl -u bluetooth`")
        }
    }
}
