import Model

@testable import ControlProtocol

/// `LineSplitter`, and the routines that take eight bytes at once, against plain loops.
enum LinesTarget: FuzzTarget {
    private enum Action: UInt8, CaseIterable { case next, takeLines, wait }

    static let name = "lines"
    static let maxBytes = 1024
    static let words: [[UInt8]] = [[10], [13, 10], [0x22], [0x5C], [0x7F], [0x80]]
    private static let limit = 24

    static func seeds() -> [[UInt8]] {
        let texts = ["one\ntwo\n\nthr", "ee\nthis line goes on and on past the", " limit\nlast"]
        return Action.allCases.map { action in texts.map { Step(action, 2, $0.bytes) }.encoded }
    }

    static func run(_ input: [UInt8]) {
        let steps = Step.all(in: input)
        checkSplitting(steps)
        guard let step = steps.first else { return }
        checkSearches(
            in: input.dropFirst(Int(step.code) % 9), for: step.argument, skipping: Int(step.code) / 9)
        checkNumbers(in: input.dropFirst(Int(step.code) % 9))
        let (offset, other) = (Int(Int8(bitPattern: step.argument)), steps[steps.count - 1].payload)
        let isThere = (0...input.count).contains(offset) && input[offset...].starts(with: other)
        check(input.has(other, atOffset: offset) == isThere, "has agrees with starts(with:)")
    }

    private static func checkSplitting(_ steps: [Step]) {
        var (splitter, lines) = (LineSplitter(limit: limit), [LineSplitter.Line]())
        for step in steps {
            splitter.append(step.payload)
            switch step.action(Action.self) {
            case .next:
                while let line = splitter.next() { lines.append(line) }
                check(splitter.bufferedBytes <= limit, "no more than a line is held")
            case .takeLines:
                let enough = lines.count + Int(step.argument % 4)
                splitter.takeLines {
                    guard lines.count < enough else { return false }
                    lines.append(.text($0))
                    return true
                }
                if step.flag(2), let line = splitter.next() { lines.append(line) }
            case .wait: break
            }
        }
        splitter.finish()
        while let line = splitter.next() { lines.append(line) }
        var expected = steps.flatMap(\.payload).split(separator: 10, omittingEmptySubsequences: false)
        if expected.last?.isEmpty == true { expected.removeLast() }
        check(lines == expected.map { $0.count > limit ? .tooLong : .text($0) }, "the lines are those sent")
    }

    private static func checkSearches(in bytes: ArraySlice<UInt8>, for byte: UInt8, skipping skipped: Int) {
        func compare(_ marks: (EightBytes) -> UInt64, _ isMarked: (UInt8) -> Bool) {
            let expected = bytes.dropFirst(skipped).firstIndex(where: isMarked).map { $0 - bytes.startIndex }
            check(bytes.firstOffset(skipping: skipped, of: marks) == expected, "a search finds the first")
        }
        compare({ $0.marks(equalTo: byte) }, { $0 == byte })
        compare({ $0.marks(below: byte % 129) }, { $0 < byte % 129 })
        compare(\.marksOfNonASCII) { $0 >= 0x80 }
        compare(\.marksOfJSONEscapes) { $0 < 0x20 || $0 == 0x22 || $0 == 0x5C }
        let isPlain = bytes.allSatisfy { (0x20..<0x7F).contains($0) && $0 != 0x22 && $0 != 0x5C }
        check(bytes.isPlainJSON == isPlain, "plain text is told from the rest")
    }

    private static func checkNumbers(in bytes: ArraySlice<UInt8>) {
        var reader = ByteReader(bytes)
        guard let words = try? (reader.uint64(), reader.uint64(), reader.uint64(), reader.uint64()) else {
            return check(bytes.count < 32, "only a read past the end fails")
        }
        var (copy, digits, count) = ([UInt8](), [UInt8](), Int(words.3 % 33))
        copy.append(bigEndian: words, count: count)
        check(copy[...] == bytes.prefix(count), "words are written as they were read")
        digits.append(decimal: words.0 >> (words.1 % 65))
        check(digits == String(words.0 >> (words.1 % 65)).bytes, "a number has its usual digits")
    }
}
