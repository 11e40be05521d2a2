import ControlProtocol
import Model
import Testing

struct LineSplitterTests {
    /// Nil stands for a line that is too long.
    @Test(
        arguments: [
            ("", []), ("a\n\nb\n", ["a", "", "b"]), ("a\nlast", ["a", "last"]),
            ("1234\n12345\nb\n", ["1234", nil, "b"]),
            ("123456789012345\n123456\nb", [nil, nil, "b"]), ("a\n123456789012", ["a", nil]),
        ] as [(String, [String?])])
    func linesDoNotDependOnHowTheBytesArrive(input: String, expected: [String?]) {
        let bytes = Array(input.utf8)
        for size in 1...max(1, bytes.count) {
            var splitter = LineSplitter(limit: 4)
            var lines: [String?] = []
            for start in stride(from: 0, through: bytes.count, by: size) {
                splitter.append(Array(bytes[start...].prefix(size)))
                if start + size > bytes.count { splitter.finish() }
                while let line = splitter.next() {
                    lines.append(nil)
                    if case .text(let text) = line {
                        lines[lines.count - 1] = String(decoding: text, as: UTF8.self)
                    }
                }
                #expect(splitter.bufferedBytes <= 4)
            }
            #expect(lines == expected, "in pieces of \(size)")
        }
    }

    @Test func anEndlessLineIsReportedBeforeItEnds() {
        var splitter = LineSplitter(limit: 4)
        splitter.append(Array("12345".utf8))
        #expect(splitter.next() == .tooLong)
    }
}
