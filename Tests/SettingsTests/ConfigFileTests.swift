import Foundation
import TestSupport
import Testing

@testable import Settings

struct ConfigFileTests {
    @Test(arguments: ["StateDirectory=/srv\0/peerd", "Interface=eth0\0*"])
    func aValueWithANULIsRefused(line: String) throws {
        let file = FileManager.default.temporaryDirectory.appendingPathComponent("\(UUID()).conf")
        try line.write(to: file, atomically: false, encoding: .utf8)
        defer { try? FileManager.default.removeItem(at: file) }

        let problems = thrown(SettingsSource.Problems.self) {
            try SettingsSource(configFile: file.path).load()
        }
        #expect(problems?.lines.first?.contains("contains a NUL") == true)
    }
}
