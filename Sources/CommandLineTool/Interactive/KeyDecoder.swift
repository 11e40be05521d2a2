import Model

enum Key: Equatable {
    /// Never a control character.
    case text(Unicode.Scalar)
    case enter, escape, tab, backspace, delete
    case up, down, left, right, wordLeft, wordRight, home, end, pageUp, pageDown
    case eraseToStart, eraseToEnd, eraseWord
    /// Ctrl-D.
    case endOfInput
}

/// Turns a terminal's bytes into keys, however reads split them. What it does not know, it drops whole.
struct KeyDecoder {
    private enum State {
        case ground, escape
        /// After `ESC [` or `ESC O`.
        case sequence([UInt8])
        case utf8([UInt8])
    }

    private static let escape: UInt8 = 0x1B
    private static let longestSequence = 16
    private static let controls: [UInt8: Key] = [
        0x01: .home, 0x02: .left, 0x04: .endOfInput, 0x05: .end, 0x06: .right, 0x08: .backspace, 0x09: .tab,
        0x0A: .enter, 0x0B: .eraseToEnd, 0x0D: .enter, 0x0E: .down, 0x10: .up, 0x15: .eraseToStart,
        0x17: .eraseWord, 0x7F: .backspace,
    ]
    private static let withAlt: [UInt8: Key] = [0x62: .wordLeft, 0x66: .wordRight, 0x7F: .eraseWord]
    /// As xterm, rxvt, tmux and the Linux console send them.
    private static let sequences: [String: Key] = [
        "A": .up, "B": .down, "C": .right, "D": .left, "H": .home, "F": .end, "1~": .home, "7~": .home,
        "4~": .end, "8~": .end, "3~": .delete, "5~": .pageUp, "6~": .pageDown, "1;5C": .wordRight,
        "1;5D": .wordLeft, "1;3C": .wordRight, "1;3D": .wordLeft,
    ]

    private var state = State.ground

    /// Only a pause tells the Esc key from the start of a sequence; call `pause` after one.
    var awaitsPause: Bool { if case .escape = state { true } else { false } }

    mutating func pause() -> [Key] {
        guard awaitsPause else { return [] }
        state = .ground
        return [.escape]
    }

    mutating func decode(_ bytes: [UInt8]) -> [Key] { bytes.compactMap { decode($0) } }

    private mutating func decode(_ byte: UInt8) -> Key? {
        let previous = state
        state = .ground
        switch (previous, byte) {
        case (.escape, Self.escape):
            state = .escape
            return .escape
        case (_, Self.escape): state = .escape
        case (.escape, UInt8(ascii: "[")), (.escape, UInt8(ascii: "O")): state = .sequence([])
        case (.escape, _): return Self.withAlt[byte]
        // The Linux console's function keys are `ESC [ [` and a letter.
        case (.sequence([]), UInt8(ascii: "[")): state = .sequence([byte])
        case (.sequence(let start), 0x20...0x3F):
            state = .sequence(start.prefix(Self.longestSequence) + [byte])
        case (.sequence(let start), 0x40...0x7E):
            return Self.sequences[String(decoding: start + [byte], as: UTF8.self)]
        case (.utf8(let start), 0x80...0xBF):
            let bytes = start + [byte]
            if bytes.count < (~bytes[0]).leadingZeroBitCount {
                state = .utf8(bytes)
            } else if let scalar = String(validating: bytes, as: UTF8.self)?.unicodeScalars.first {
                return scalar.isControl ? nil : .text(scalar)
            }
        case (_, 0xC2...0xF4): state = .utf8([byte])
        case (_, 0x20...0x7E): return .text(Unicode.Scalar(byte))
        default: return Self.controls[byte]
        }
        return nil
    }
}
