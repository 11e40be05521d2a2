import Model
import Testing

struct ReleaseVersionTests {
    @Test(arguments: [("0.1.0", "0.2.0"), ("0.9.9", "0.10.0"), ("0.65535.7", "1.0.0"), ("1.2.3", "1.2.4")])
    func versionsAreOrderedByTheirNumbers(older: String, newer: String) throws {
        #expect(try #require(ReleaseVersion(older)) < #require(ReleaseVersion(newer)))
        #expect(ReleaseVersion(older)?.description == older)
    }

    @Test(arguments: ["", "1", "1.2", "1..2", "1.2.3.4", "1.2.x", "1.2.65536", "1.2.3\u{1b}[2J"])
    func otherTextIsNoVersion(text: String) { #expect(ReleaseVersion(text) == nil) }
}
