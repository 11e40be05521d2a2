import Model

/// Cuts a byte stream into lines, holding no more than one line's limit of any of them.
package struct LineSplitter {
    package enum Line: Equatable {
        /// Without its newline.
        case text(ArraySlice<UInt8>)
        /// Reported as soon as the limit is passed; the rest of that line is then skipped.
        case tooLong
    }

    private let limit: Int
    private var pending = ByteQueue()
    private var searched = 0
    private var isSkipping = false

    package init(limit: Int = Limits.controlLineBytes) { self.limit = limit }

    package var bufferedBytes: Int { pending.count }

    package mutating func append(_ bytes: [UInt8]) { pending.append(bytes) }

    /// What has not been given out as lines.
    package mutating func takeRest() -> [UInt8] {
        searched = 0
        return pending.take(pending.count)
    }

    /// Makes a last line that lacks its newline into a whole one.
    package mutating func finish() {
        if let last = pending.bytes.last, last != 10 { pending.append([10]) }
    }

    package mutating func next() -> Line? {
        while let newline = pending.bytes.dropFirst(searched).firstIndex(of: 10) {
            let line = pending.bytes[..<newline]
            pending.consume(line.count + 1)
            searched = 0
            guard isSkipping else { return line.count > limit ? .tooLong : .text(line) }
            isSkipping = false
        }
        searched = pending.count
        guard isSkipping || pending.count > limit else { return nil }
        defer { (pending, searched, isSkipping) = (ByteQueue(), 0, true) }
        return isSkipping ? nil : .tooLong
    }
}
