import Glibc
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
    /// The memory that it holds.
    package var footprint: Int { pending.footprint }

    /// Lets go of the lines that have been given out, where that is worth copying the rest.
    package mutating func shrink() { pending.shrink() }

    /// Drops the unfinished line, and skips the rest of it as it comes. Call it only when `next` gives nil.
    package mutating func skipLine() {
        pending = ByteQueue()
        searched = 0
        isSkipping = true
    }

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

    /// Gives out whole lines for as long as `take` returns true. The one that it refuses stays.
    package mutating func takeLines(while take: (ArraySlice<UInt8>) -> Bool) {
        guard !isSkipping else { return }
        let bytes = pending.bytes
        var start = 0
        while let end = Self.firstNewline(in: bytes, skipping: max(start, searched)),
            end - start <= limit, take(bytes[bytes.startIndex + start..<bytes.startIndex + end])
        {
            start = end + 1
        }
        pending.consume(start)
        if start > 0 { searched = 0 }
    }

    package mutating func next() -> Line? {
        while let length = Self.firstNewline(in: pending.bytes, skipping: searched) {
            let line = pending.bytes.prefix(length)
            pending.consume(line.count + 1)
            searched = 0
            guard isSkipping else { return line.count > limit ? .tooLong : .text(line) }
            isSkipping = false
        }
        searched = pending.count
        guard isSkipping || pending.count > limit else { return nil }
        defer { skipLine() }
        return isSkipping ? nil : .tooLong
    }

    /// Its distance from the start.
    private static func firstNewline(in bytes: ArraySlice<UInt8>, skipping skipped: Int) -> Int? {
        bytes.withUnsafeBytes { memory in
            guard let start = memory.baseAddress, skipped < memory.count else { return nil }
            return memchr(start + skipped, 10, memory.count - skipped).map { UnsafeRawPointer($0) - start }
        }
    }
}
