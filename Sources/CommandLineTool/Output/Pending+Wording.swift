import ControlProtocol
import Model

extension Pending {
    var sender: String { from.label(name: name) }
    var context: [UInt8] { invitation?.context ?? [] }

    /// `the invitation from bob (k5qm2xwa)`.
    var title: String { "\(file?.title ?? "the \(kind.rawValue)") from \(sender)" }
}

extension Pending.File {
    var shownName: String { name.escaped + (isFolder ? "/" : "") }

    /// `"photos/" (1.2 MiB)`.
    var title: String { "\"\(shownName)\" (\(size.map { Double($0).asSize } ?? "size unknown"))" }
}
