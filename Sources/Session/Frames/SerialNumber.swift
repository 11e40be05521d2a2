extension FixedWidthInteger where Self: UnsignedInteger {
    /// Compares counters that wrap around, as RFC 1982 does.
    func precedes(_ other: Self) -> Bool { other != self && other &- self <= Self.max / 2 }
}
