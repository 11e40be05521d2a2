/// Bytes that are added at the back and consumed from the front. Holds no memory while empty.
package struct ByteQueue: Sendable {
    private var storage: [UInt8] = []
    private var head = 0

    package init() {}

    package var count: Int { storage.count - head }
    package var isEmpty: Bool { count == 0 }
    /// Keeping this slice across an `append` makes the queue copy itself.
    package var bytes: ArraySlice<UInt8> { storage[head...] }

    package mutating func append(_ bytes: ArraySlice<UInt8>) {
        if head > count {
            storage.removeFirst(head)
            head = 0
        }
        storage.append(contentsOf: bytes)
    }

    package mutating func append(_ bytes: [UInt8]) {
        if isEmpty { storage = bytes } else { append(bytes[...]) }
    }

    package mutating func consume(_ amount: Int) {
        precondition(amount <= count)
        head += amount
        if isEmpty { self = ByteQueue() }
    }

    package mutating func take(_ amount: Int) -> [UInt8] {
        defer { consume(amount) }
        return Array(storage[head..<head + amount])
    }
}
