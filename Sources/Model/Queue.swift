/// First in, first out, with random access. Index 0 is the oldest element.
@usableFromInline
package struct Queue<Element>: RandomAccessCollection, MutableCollection {
    @usableFromInline var storage: [Element?] = []
    @usableFromInline var head = 0

    @inlinable package init() {}

    @inlinable package var startIndex: Int { 0 }
    @inlinable package var endIndex: Int { storage.count - head }

    @inlinable package subscript(index: Int) -> Element {
        // These lend the element, where `get` and `set` would copy it.
        _read { yield storage[head + index]! }
        _modify { yield &storage[head + index]! }
    }

    @inlinable package mutating func append(_ element: Element) { storage.append(element) }

    @inlinable package mutating func append(contentsOf elements: some Sequence<Element>) {
        storage.append(contentsOf: elements.lazy.map { $0 })
    }

    @inlinable package mutating func popFirst() -> Element? {
        guard head < storage.count else { return nil }
        defer { advance(by: 1) }
        return storage[head].take()
    }

    @inlinable package mutating func removeFirst(_ count: Int) {
        for index in head..<head + count { storage[index] = nil }
        advance(by: count)
    }

    @inlinable mutating func advance(by count: Int) {
        head += count
        if head == storage.count {
            storage.removeAll(keepingCapacity: storage.capacity <= 16)
            head = 0
        } else if head > 32, head > storage.count / 2 {
            storage.removeFirst(head)
            head = 0
        }
    }
}

extension Queue: Sendable where Element: Sendable {}
