import Model

extension [UInt8] {
    /// The same bytes and a NUL, as C takes a name or a path.
    var cString: [CChar] { map { CChar(truncatingIfNeeded: $0) } + [0] }
}

extension FileName {
    var cString: [CChar] { bytes.cString }
}
