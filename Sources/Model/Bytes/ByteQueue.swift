/// Bytes that are added at the back and consumed from the front. Holds no memory while empty.
@usableFromInline
package struct ByteQueue: Sendable {
    @usableFromInline var storage: [UInt8] = []
    @usableFromInline var head = 0

    package init() {}

    @inlinable package var count: Int { storage.count - head }
    @inlinable package var isEmpty: Bool { count == 0 }
    /// `count`, and the bytes that have been consumed but not yet freed.
    package var footprint: Int { storage.count }
    /// Keeping this slice across an `append` makes the queue copy itself.
    @inlinable package var bytes: ArraySlice<UInt8> { storage[head...] }

    package mutating func append(_ bytes: ArraySlice<UInt8>) { append { $0.append(contentsOf: bytes) } }

    package mutating func append(_ bytes: [UInt8]) {
        if isEmpty { storage = bytes } else { append(bytes[...]) }
    }

    /// Saves building the bytes elsewhere first. `write` may only append.
    @inlinable package mutating func append(by write: (inout [UInt8]) -> Void) {
        if head > count {
            storage.removeFirst(head)
            head = 0
        }
        write(&storage)
    }

    @inlinable package mutating func consume(_ amount: Int) {
        precondition(amount <= count)
        head += amount
        if isEmpty { (storage, head) = ([], 0) }
    }

    package mutating func removeLast(_ amount: Int) {
        precondition(amount <= count)
        storage.removeLast(amount)
        consume(0)
    }

    /// Frees the consumed bytes if they outnumber the rest, so that a short rest keeps no large buffer alive.
    package mutating func shrink() {
        guard head > count else { return }
        storage = Array(bytes)
        head = 0
    }

    package mutating func take(_ amount: Int) -> [UInt8] {
        defer { consume(amount) }
        return amount == storage.count ? storage : Array(storage[head..<head + amount])
    }
}
