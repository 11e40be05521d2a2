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

    /// In whole seconds, rounded up.
    init(ttl: Duration?) { self.init(orDash: ttl.map { "\(Int($0.inSeconds.rounded(.up)))s" }) }
}

extension PeerID {
    /// `bob (k5qm2xwa)`. A name alone may fit several peers.
    func label(name: String) -> String { name.isEmpty ? short : "\(name.printable) (\(short))" }
}

extension PeerSummary {
    var label: String { id.label(name: name) }
}

extension ValueSummary {
    var writer: String { from.label(name: name) + (trusted ? "" : ", a guest,") }
}

extension SendOutcome {
    var label: String { peer?.label(name: name) ?? name.printable }
}

extension Duration {
    /// A round trip: `0.42 ms`, `12.3 ms`, `250 ms`.
    var asRoundTrip: String {
        let hundredths = (inMicroseconds + 5) / 10
        if hundredths < 1000 { return "\(hundredths / 100).\(String(hundredths % 100).zeroPadded(to: 2)) ms" }
        let tenths = (inMicroseconds + 50) / 100
        return tenths < 1000 ? "\(tenths / 10).\(tenths % 10) ms" : "\((inMicroseconds + 500) / 1000) ms"
    }

    /// In its two largest units: `45s`, `1h30m`, `6d23h`, `7d`.
    var asSpan: String {
        let seconds = Int(inSeconds.rounded(.up))
        guard seconds >= 60 else { return "\(seconds)s" }
        let minutes = (seconds + 59) / 60
        let parts: [(count: Int, unit: String)] = [
            (minutes / 1440, "d"), (minutes / 60 % 24, "h"), (minutes % 60, "m"),
        ]
        let largest = parts.drop(while: { $0.count == 0 }).prefix(2)
        return largest.map { $0.count == 0 ? "" : "\($0.count)\($0.unit)" }.joined()
    }

    /// `0:07`, `12:34`, `1:02:03`, rounded up.
    var asClock: String {
        let seconds = Int(inSeconds.rounded(.up))
        let minutes =
            seconds < 3600
            ? "\(seconds / 60)" : "\(seconds / 3600):" + "\(seconds / 60 % 60)".zeroPadded(to: 2)
        return minutes + ":" + "\(seconds % 60)".zeroPadded(to: 2)
    }
}

extension Double {
    /// A count of bytes: `512 B`, `1.2 MiB`, `340 GiB`.
    var asSize: String {
        var (value, units) = (self, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][...])
        while value >= 999.5, units.count > 1 { (value, units) = (value / 1024, units.dropFirst()) }
        let (tenths, unit) = (Int((value * 10).rounded()), units[units.startIndex])
        return unit == "B" || tenths >= 1000
            ? "\(Int(value.rounded())) \(unit)" : "\(tenths / 10).\(tenths % 10) \(unit)"
    }
}

extension Int {
    /// `1 line`, `2 lines`.
    func counting(_ noun: String) -> String { "\(self) \(noun)\(self == 1 ? "" : "s")" }
}
