/// Some of a version's blocks, by their numbers. It takes a bit for each up to the highest.
package struct BlockSet: Sendable {
    package private(set) var count = 0
    private var words: [UInt64] = []

    package init() {}

    package var isEmpty: Bool { count == 0 }

    /// The places of the words that have a block. Word `n` holds the blocks from `64 * n`, the
    /// first as its lowest bit.
    package var usedWords: [Int] { words.indices.filter { words[$0] != 0 } }

    package func word(_ index: Int) -> UInt64 { index < words.count ? words[index] : 0 }

    package func contains(_ number: Int) -> Bool { word(number / 64) >> (number % 64) & 1 == 1 }

    package mutating func insert(_ number: Int) { insert(1 << (number % 64), inWord: number / 64) }

    package mutating func insert(_ bits: UInt64, inWord index: Int) {
        if index >= words.count { words += repeatElement(0, count: index + 1 - words.count) }
        count += (bits & ~words[index]).nonzeroBitCount
        words[index] |= bits
    }

    package mutating func formUnion(_ other: BlockSet) {
        for index in other.usedWords { insert(other.words[index], inWord: index) }
    }

    package mutating func remove(_ number: Int) {
        guard contains(number) else { return }
        words[number / 64] &= ~(1 << (number % 64))
        count -= 1
    }

    /// The first that `mask` lets through, from `start` on and then from 0. `mask` is given a word's place.
    package func first(from start: Int, passing mask: (Int) -> UInt64) -> Int? {
        guard !isEmpty else { return nil }
        let first = start / 64 % words.count
        for step in 0...words.count {
            let index = (first + step) % words.count
            let ahead = step == 0 ? words[index] & ~0 << (start % 64) : words[index]
            if ahead != 0, case let bits = ahead & mask(index), bits != 0 {
                return index * 64 + bits.trailingZeroBitCount
            }
        }
        return nil
    }
}
