import Model

/// Figures in the Prometheus text format.
package struct Metrics {
    typealias Sample = (labels: KeyValuePairs<String, String>, value: any CustomStringConvertible)

    private(set) var text = ""

    mutating func add(_ name: String, _ help: String, _ value: some BinaryInteger) {
        add(name, help, [(KeyValuePairs<String, String>(), value)])
    }

    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    mutating func add(_ name: String, _ help: String, _ samples: [Sample]) {
        text +=
            "# HELP peerd_\(name) \(help).\n# TYPE peerd_\(name) \(name.hasSuffix("_total") ? "counter" : "gauge")\n"
        for (labels, value) in samples {
            let pairs = labels.map { "\($0)=\"\(Self.escaped($1))\"" }.joined(separator: ",")
            text += "peerd_\(name)\(pairs.isEmpty ? "" : "{\(pairs)}") \(value)\n"
        }
    }

    private static func escaped(_ value: String) -> String {
        value.printable.unicodeScalars.reduce(into: "") {
            $0 += ($1 == "\\" || $1 == "\"" ? "\\" : "") + String($1)
        }
    }
}
