/// Bytes that wait to be sent. Large pieces are not copied, so that many queues can hold one body.
package struct OutputQueue {
    private struct Piece {
        var bytes: ArraySlice<UInt8>
        /// Nil if the bytes are this queue's own.
        let source: SharedBytes?
    }

    /// A smaller piece is cheaper to copy than to send by itself.
    package static let leastSharedBytes = 32 << 10

    /// These come before `tail`.
    private var pieces = Queue<Piece>()
    private var tail = ByteQueue()
    private var pieceBytes = 0
    private var sharedBytes = 0

    package init() {}

    package var count: Int { pieceBytes + tail.count }
    package var isEmpty: Bool { count == 0 }
    /// Those that no `SharedBytes` counts.
    package var ownBytes: Int { count - sharedBytes }
    /// `ownBytes`, and those that have been consumed but not yet freed.
    package var ownFootprint: Int { ownBytes + tail.footprint - tail.count }

    /// At most how much dropping the queue would free. It looks at every piece.
    package var retainedBytes: Int { pieces.reduce(ownFootprint) { $0 + ($1.source?.bytes.count ?? 0) } }

    /// See `ByteQueue.shrink`.
    package mutating func shrink() { tail.shrink() }

    /// Some of the first bytes, and at least one unless it is empty. Do not keep it across an `append`.
    package var front: ArraySlice<UInt8> { pieces.isEmpty ? tail.bytes : pieces[0].bytes }

    package mutating func append(_ bytes: [UInt8]) { tail.append(bytes) }

    /// `write` may only append.
    package mutating func append(by write: (inout [UInt8]) -> Void) { tail.append(by: write) }

    package mutating func append(_ range: Range<Int>, of source: SharedBytes) {
        guard range.count >= Self.leastSharedBytes else { return tail.append(source.bytes[range]) }
        if !tail.isEmpty { pieces.append(Piece(bytes: tail.bytes, source: nil)) }
        pieces.append(Piece(bytes: source.bytes[range], source: source))
        pieceBytes += tail.count + range.count
        sharedBytes += range.count
        tail = ByteQueue()
    }

    /// `amount` is at most the length of `front`.
    package mutating func consume(_ amount: Int) {
        guard !pieces.isEmpty else { return tail.consume(amount) }
        pieceBytes -= amount
        if pieces[0].source != nil { sharedBytes -= amount }
        pieces[0].bytes.removeFirst(amount)
        if pieces[0].bytes.isEmpty { _ = pieces.popFirst() }
    }

    /// They must have been appended after the last shared piece.
    package mutating func removeLast(_ amount: Int) { tail.removeLast(amount) }

    /// Removes and returns the start of `front`. It keeps no larger buffer alive.
    package mutating func take(upTo limit: Int) -> [UInt8] {
        guard !pieces.isEmpty else { return tail.take(min(limit, tail.count)) }
        let bytes = Array(front.prefix(limit))
        consume(bytes.count)
        return bytes
    }
}
