import ControlProtocol
import Glibc
import Model

extension RequestOutcome {
    private var label: String { peer?.label(name: name) ?? name.printable }

    /// The body for people, in pieces of whole lines, each line under the peer's name if `isNamed`.
    /// All but tabs is escaped, so that no peer can steer a terminal or write under another's name.
    func render(isNamed: Bool, to write: ([UInt8]) throws -> Void) rethrows {
        let body = body ?? []
        guard error == nil, isNamed || !body.isEmpty else { return }
        try render(body, isNamed: isNamed, to: write)
    }

    /// The error output, in the same way.
    func renderErrorOutput(isNamed: Bool, to write: ([UInt8]) throws -> Void) rethrows {
        if !errorOutput.isEmpty { try render(errorOutput, isNamed: isNamed, to: write) }
    }

    private func render(_ text: [UInt8], isNamed: Bool, to write: ([UInt8]) throws -> Void) rethrows {
        let label = label
        var piece: [UInt8] = []
        var rest = text[...]
        repeat {
            let line = rest.prefix { $0 != 10 }
            rest = rest.dropFirst(line.count + 1)
            if isNamed { piece += (label + (line.isEmpty ? ":" : ": ")).utf8 }
            var fields = line
            while let tab = fields.firstIndex(of: 9) {
                piece += (fields[..<tab].escaped + "\t").utf8
                fields = fields[(tab + 1)...]
            }
            piece += (fields.escaped + "\n").utf8
            if piece.count >= 64 << 10 || rest.isEmpty {
                try write(piece)
                piece = []
            }
        } while !rest.isEmpty
    }

    var problem: String? {
        if let error {
            // `contains` would link the library of regular expressions, which slows every start.
            return strstr(error.message, label) != nil ? error.message : "\(label): \(error.message)"
        }
        return exitStatus.flatMap { $0 == 0 ? nil : "\(label) answered with exit status \($0)" }
    }
}
