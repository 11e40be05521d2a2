import Model
import Testing

struct NameChoiceTests {
    @Test(arguments: [
        ("log 12:30.txt", ["log 12_30.txt", "_log 12_30.txt"]),
        ("ends with a dot.", ["ends with a dot_", "_ends with a dot_"]),
        ("tab\there", ["tab_here", "_tab_here"]),
        ("café?", ["café_", "_caf___"]),
        ("CON", ["_CON"]),
    ])
    func eachRefusalGivesAPlainerNameUntilThereIsNone(wanted: String, expected: [String]) throws {
        var choice = NameChoice(try FileName(Array(wanted.utf8)))
        var names: [String] = []
        while choice.skipRefused() { names.append(choice.name.description) }
        #expect(names == expected)
        #expect(choice.isAltered)
    }

    @Test func thePlainestNameIsShortAndKeepsItsEnding() throws {
        var choice = NameChoice(try FileName(Array((String(repeating: "n", count: 248) + ".tar.gz").utf8)))
        #expect(choice.skipRefused() == true)
        #expect(choice.name.bytes.count == 128)
        #expect(choice.name.description.hasSuffix("nnn.tar.gz"))
    }

    @Test func aNumberAltersNothingAndStartsAgainWithAPlainerName() throws {
        var choice = NameChoice(try FileName(Array("a:b.txt".utf8)))
        choice.skipTaken()
        #expect(choice.name.description == "a:b (2).txt")
        #expect(!choice.isAltered)
        #expect(choice.skipRefused() == true)
        #expect(choice.name.description == "a_b.txt")
    }
}
