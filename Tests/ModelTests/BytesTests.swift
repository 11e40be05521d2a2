import Model
import Testing

/// The routines that go eight bytes at a time, against the plain ones.
struct BytesTests {
    @Test(arguments: 1...20 as ClosedRange<UInt64>)
    func searchesAgreeWithLookingAtEachByte(seed: UInt64) {
        var random = SeededRandom(seed: seed)
        let alphabet: [UInt8] =
            [0, 1, 9, 10, 11, 0x1F, 0x7F, 0x80, 0x8A, 0xFF] + [UInt8](repeating: 0x20, count: 60)
        for count in 0..<40 {
            let bytes = (0..<count + 3).compactMap { _ in alphabet.randomElement(using: &random) }.dropFirst(
                3)
            let skipped = Int.random(in: 0...count, using: &random)
            let first = { (test: (UInt8) -> Bool) in
                bytes.dropFirst(skipped).firstIndex(where: test).map { $0 - 3 }
            }

            #expect(bytes.firstOffset(skipping: skipped) { $0.marks(equalTo: 10) } == first { $0 == 10 })
            #expect(bytes.firstOffset(skipping: skipped) { $0.marks(below: 0x20) } == first { $0 < 0x20 })
            #expect(bytes.firstOffset(skipping: skipped, of: \.marksOfNonASCII) == first { $0 >= 0x80 })

            var part = Array(bytes.dropFirst(skipped))
            #expect(bytes.has(part, atOffset: skipped))
            #expect(!bytes.has(part + [0], atOffset: skipped))
            guard let changed = part.indices.randomElement(using: &random) else { continue }
            part[changed] ^= 1
            #expect(!bytes.has(part, atOffset: skipped))
        }
    }

    @Test(arguments: [0, 9, 10, 1_234_567_890, .max] as [UInt64])
    func numbersAreWrittenAsTheLibraryWritesThem(number: UInt64) {
        var bytes: [UInt8] = []
        bytes.append(decimal: number)
        #expect(bytes == Array(String(number).utf8))
        #expect(Nonce(number).description == String(number, radix: 16).zeroPadded(to: 16))
    }

    @Test func twoFormsOfOneTextHaveDifferentBytes() {
        #expect(!"a\u{301}\u{316}".hasSameBytes(as: "a\u{316}\u{301}"))
        #expect("a\u{301}".hasSameBytes(as: "a\u{301}"))
    }
}
