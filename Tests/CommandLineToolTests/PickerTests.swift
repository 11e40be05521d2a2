import ControlProtocol
import Linux
import Model
import Testing

@testable import CommandLineTool

/// Each peer's ID comes from its name's place in `names`; a nil is a peer that has gone.
func roster(_ names: [String?], state: SessionState = .disconnected) throws -> [PeerID: PeerSummary] {
    try names.enumerated().reduce(into: [:]) { peers, item in
        guard let name = item.element else { return }
        var peer = PeerSummary()
        peer.id = try #require(PeerID(bytes: .init(repeating: UInt8(item.offset), count: 32)))
        peer.name = name
        peer.state = state
        peer.info = try DiscoveryInfo(name == "carol" ? [.init("role=camera")] : [])
        peers[peer.id] = peer
    }
}

private let (up, down, end) = ("\u{1B}[A", "\u{1B}[B", "\u{1B}[F")

extension Picker {
    fileprivate init(_ names: [String?], limits: ClosedRange<Int> = 1...Int.max) throws {
        self.init(limits: limits)
        update(try roster(names))
    }

    /// The names invited, or else what stood in the way.
    @discardableResult
    fileprivate mutating func type(_ typed: String) -> String? {
        for key in keys(typed) {
            switch press(key, pageRows: 2) {
            case .chose(let peers): return peers.map(\.name).joined(separator: ",")
            case .cancelled: return "cancelled"
            case nil: break
            }
        }
        return complaint
    }
}

struct PickerTests {
    static let choices: [(String, ClosedRange<Int>, String)] = [
        ("\r", 1...9, "alice"),
        ("\(up)\(down)\r", 1...9, "Bob"),
        ("\(end)\(down) \(up)\(up) \r", 1...9, "dave,Bob"),
        ("\u{1B}[6~\r", 1...9, "carol"),
        ("  \(down) \r", 1...9, "Bob"),
        ("bO \u{15}CAMERA \r", 1...9, "Bob,carol"),
        ("aaaaaa\r", 1...9, "dave"),
        ("zz \r", 1...9, "Choose at least 1, with Space"),
        (" \r", 2...9, "Choose at least 2, with Space"),
        (" \(down) \(down) ", 1...2, "Choose at most 2"),
        (" \(down) \r", 1...1, "Bob"),
        (" \u{1B}", 1...9, "cancelled"),
    ]

    @Test(arguments: choices)
    func keysLeadToAChoice(typed: String, limits: ClosedRange<Int>, expected: String) throws {
        var picker = try Picker(["dave", "Bob", "alice", "carol"], limits: limits)
        #expect(picker.type(typed) == expected)
    }

    @Test func theCursorStaysWithItsPeerWhileOthersComeAndItGoes() throws {
        var picker = try Picker(["bob", "carol"])
        picker.update(try roster([nil, "carol", "alice"]))
        #expect(picker.rows.map(\.name) == ["alice", "bob", "carol"])
        #expect(picker.type("\r") == "bob")
        picker.type(down)
        #expect(picker.rows.map(\.name) == ["alice", "carol"])
    }

    @Test func theListScrollsOnlyAsFarAsItMust() throws {
        var (picker, view) = (try Picker((10..<30).map { "p\($0)" }), PickerView())
        for (typed, rows, range) in [
            ("", 6, "1-3"), (end, 6, "18-20"), (up + up, 6, "18-20"), ("", 13, "11-20"),
        ] {
            picker.type(typed)
            let lines = view.frame(of: picker, in: .init(columns: 80, rows: rows)).lines.map(\.text)
            #expect(lines.count == rows && lines.count { $0.hasPrefix(">") } == 1)
            #expect(lines.contains("0 chosen; showing \(range) of 20"))
        }
    }

    @Test func columnsLineUpAfterWideAndEscapedNames() throws {
        var view = PickerView()
        let frame = view.frame(of: try Picker(["日本語", "a\u{202E}"]), in: .init(columns: 80, rows: 24))
        #expect(frame.lines[1].text == "> [ ] a\\u202e  aeaqcaib  nearby      guest")
        #expect(frame.lines[2].text == "  [ ] 日本語   aaaaaaaa  nearby      guest")
    }

    @Test(arguments: [1, 2, 9, 17, 40], [1, 2, 4, 24])
    func aFrameFitsAnyTerminal(columns: Int, rows: Int) throws {
        var (picker, view) = (try Picker([String(repeating: "日", count: 21), "carol", ""]), PickerView())
        picker.type(end + " 日日日日")
        let frame = view.frame(of: picker, in: .init(columns: columns, rows: rows))
        #expect(frame.lines.count <= rows && frame.cursor < columns)
        #expect(frame.lines.allSatisfy { $0.text.displayWidth < columns })
    }
}
