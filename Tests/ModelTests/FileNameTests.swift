import Model
import Testing

struct FileNameTests {
    @Test(arguments: ["", ".", "..", "a/b", "/", "a\0", String(repeating: "x", count: 256)])
    func aNameCannotLeaveItsDirectory(text: String) {
        #expect(throws: PeerError.self) { try FileName(Array(text.utf8)) }
    }

    @Test(arguments: [
        ("photo.jpg", "photo (2).jpg"),
        (".profile", ".profile (2)"),
        ("notes", "notes (2)"),
        (String(repeating: "x", count: 251) + ".jpg", String(repeating: "x", count: 247) + " (2).jpg"),
        (String(repeating: "é", count: 127), String(repeating: "é", count: 125) + " (2)"),
    ])
    func aNumberedNameKeepsItsExtensionAndStillFits(text: String, numbered: String) throws {
        #expect(try FileName(Array(text.utf8)).numbered(2).bytes == Array(numbered.utf8))
    }
}
