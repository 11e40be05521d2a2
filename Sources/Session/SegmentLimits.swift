/// Remembers the limit under which each part of a connection's bytes was cut into segments. Another
/// link to the same address may lower the limit meanwhile, and a packet that is stuck keeps the size
/// that it was sent with.
package struct SegmentLimits {
    /// Oldest first. Nil is no limit.
    private var parts: [(start: Int64, limit: Int?)] = []

    package init() {}

    package mutating func noteWrite(at offset: Int64, limit: Int?) {
        if parts.isEmpty || parts[parts.count - 1].limit != limit { parts.append((offset, limit)) }
    }

    /// It forgets all that came before `offset`, so offsets must not fall.
    package mutating func limit(at offset: Int64) -> Int? {
        while parts.count > 1, parts[1].start <= offset { parts.removeFirst() }
        return parts.first?.limit
    }
}
