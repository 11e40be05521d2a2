import Model

/// A parser under test, with the properties that must hold for any input.
protocol FuzzTarget {
    static var name: String { get }
    /// The longest input that libFuzzer should make.
    static var maxBytes: Int { get }
    /// Pieces for libFuzzer to splice in.
    static var words: [[UInt8]] { get }
    static func seeds() throws -> [[UInt8]]
    /// An error that escapes is a finding.
    static func run(_ input: [UInt8]) throws
}

extension FuzzTarget {
    static var maxBytes: Int { 4096 }
    static var words: [[UInt8]] { [] }
}

func check(_ holds: Bool, _ property: String, file: StaticString = #fileID, line: UInt = #line) {
    if !holds { fatalError("this does not hold: \(property)", file: file, line: line) }
}

func checkPrintable(_ text: String, file: StaticString = #fileID, line: UInt = #line) {
    check(!text.unicodeScalars.contains(where: \.steersTerminal), "it is printable", file: file, line: line)
}

extension String {
    var bytes: [UInt8] { Array(utf8) }

    /// Text that Swift's characters and its scalars see differently, and text that steers a terminal.
    static let awkward = ["\u{301}", "\u{600}", "\u{200D}", "\u{212A}", "\u{202E}", "\u{FEFF}", "\r\n", "😀"]
}
