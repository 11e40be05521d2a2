import Foundation
import Model
import Testing

@testable import Blocks

struct ShareStoreTests {
    @Test func aStrayEntryHidesNoShare() throws {
        let parent = FileManager.default.temporaryDirectory.appending(path: "peerd-test-\(UUID())")
        defer { try? FileManager.default.removeItem(at: parent) }
        let name = try Label("slides")
        try ShareStore(name, in: parent.path).prepare()
        try Data().write(to: parent.appending(path: "lost+found"))

        let found = try ShareStore.findAll(in: parent.path)

        #expect(found.map(\.name) == [name])
    }
}
