extension Duration {
    package var inMicroseconds: Int64 {
        let (seconds, attoseconds) = components
        return seconds * 1_000_000 + attoseconds / 1_000_000_000_000
    }

    package var inSeconds: Double { Double(inMicroseconds) / 1e6 }

    /// Nil unless `seconds` is from zero to `Limits.longestDuration`.
    package init?(seconds: Double) {
        guard seconds >= 0, seconds <= Limits.longestDuration.inSeconds else { return nil }
        self = .microseconds(Int64((seconds * 1e6).rounded()))
    }

    /// Reads `5` (seconds), `500ms`, `1.5s`, `2m`, `1h` or `7d`.
    package init(parsing text: String) throws(PeerError) {
        let units: [String: Double] = [
            "": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400,
        ]
        guard let seconds = scaledNumber(text, units: units), let duration = Duration(seconds: seconds) else {
            throw .invalid("\(text.quoted) is not a duration; write it like 5, 500ms or 2m, up to ten years")
        }
        self = duration
    }

    /// As a message says it: `500 ms`, `30 s`.
    package var spoken: String {
        let milliseconds = inMicroseconds / 1000
        return milliseconds % 1000 == 0 ? "\(milliseconds / 1000) s" : "\(milliseconds) ms"
    }
}

package enum ByteCount {
    /// Reads `4096`, `64K`, `256M` or `1.5G`, in powers of 1024.
    package static func parse(_ text: String) throws(PeerError) -> Int {
        var units: [String: Double] = ["": 1, "b": 1]
        for (index, prefix) in ["k", "m", "g", "t"].enumerated() {
            for suffix in ["", "b", "ib"] { units[prefix + suffix] = Double(Int64(1024) << (10 * index)) }
        }
        guard let bytes = scaledNumber(text, units: units), bytes < Double(Int.max / 4) else {
            throw .invalid("\(text.quoted) is not a size; write it like 4096, 64K, 256M or 1G")
        }
        return Int(bytes)
    }

    /// As a message says it: `64 KiB` where that is exact, and otherwise `65537 bytes`.
    package static func spoken(_ bytes: Int) -> String {
        for (shift, unit) in [(30, "GiB"), (20, "MiB"), (10, "KiB")] where bytes > 0 {
            if bytes.trailingZeroBitCount >= shift { return "\(bytes >> shift) \(unit)" }
        }
        return "\(bytes) bytes"
    }
}

private func scaledNumber(_ text: String, units: [String: Double]) -> Double? {
    let digits = text.prefix { $0.isASCII && ($0.isNumber || $0 == ".") }
    guard let number = Double(digits), let unit = units[String(text[digits.endIndex...]).trimmed.lowercased()]
    else { return nil }
    return number * unit
}
