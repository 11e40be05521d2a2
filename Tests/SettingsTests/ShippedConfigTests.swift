import Foundation
import Testing

@testable import Settings

struct ShippedConfigTests {
    private let file = URL(fileURLWithPath: #filePath).appendingPathComponent("../../../config/peerd.conf")
        .standardized

    /// The commented `#Key=Value` lines, uncommented.
    private func defaults() throws -> [Substring] {
        try String(contentsOf: file, encoding: .utf8).split(separator: "\n")
            .compactMap { $0.wholeMatch(of: /#(\w+=.*)/)?.1 }
    }

    @Test func itNamesEachKeyOnce() throws {
        let keys = try defaults().map { String($0.prefix { $0 != "=" }) }
        #expect(keys.sorted() == SettingKey.all.map(\.name).sorted())
    }

    @Test func itSetsNothing() throws {
        #expect(try ConfigFile.lines(of: file.path).isEmpty)
    }

    @Test func uncommentingTheDefaultsChangesNothing() throws {
        let copy = FileManager.default.temporaryDirectory.appendingPathComponent("\(UUID()).conf")
        try defaults().joined(separator: "\n").write(to: copy, atomically: false, encoding: .utf8)
        defer { try? FileManager.default.removeItem(at: copy) }

        #expect(try SettingsSource(configFile: copy.path).load() == Settings.standard)
    }
}
