import ControlProtocol
import Model

// How the daemon's values read, the same in every command.

extension Cell {
    init(state: SessionState) {
        switch state {
        case .connected: self.init(state.rawValue, .green)
        case .connecting: self.init(state.rawValue, .yellow)
        case .disconnected: self.init(state.rawValue, .dim)
        }
    }

    init(trusted: Bool) { self.init(trusted ? "trusted" : "guest", trusted ? .green : nil) }
}

extension PeerID {
    /// `bob (k5qm2xwa)`. A name alone may fit several peers.
    func label(name: String) -> String { name.isEmpty ? short : "\(name.printable) (\(short))" }
}

extension PeerSummary {
    var label: String { id.label(name: name) }
}

extension Duration {
    /// A round trip: `0.42 ms`, `12.3 ms`, `250 ms`.
    var asRoundTrip: String {
        let hundredths = (inMicroseconds + 5) / 10
        if hundredths < 1000 { return "\(hundredths / 100).\(String(hundredths % 100).zeroPadded(to: 2)) ms" }
        let tenths = (inMicroseconds + 50) / 100
        return tenths < 1000 ? "\(tenths / 10).\(tenths % 10) ms" : "\((inMicroseconds + 500) / 1000) ms"
    }
}

extension Int {
    /// `1 line`, `2 lines`.
    func counting(_ noun: String) -> String { "\(self) \(noun)\(self == 1 ? "" : "s")" }
}
