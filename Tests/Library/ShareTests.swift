import Foundation
import PeerClient
import Testing

struct ShareTests {
    @Test func aFolderIsPublishedMirroredListedAndWithdrawn() async throws {
        let home = FileManager.default.temporaryDirectory.appending(path: UUID().uuidString)
        let (source, copy) = (home.appending(path: "source"), home.appending(path: "copy"))
        try FileManager.default.createDirectory(at: source, withIntermediateDirectories: true)
        defer { try? FileManager.default.removeItem(at: home) }
        let content = noise(300_000)
        try content.write(to: source.appending(path: "slide"))

        let published = try await alice.share("slides", folder: source.path)
        #expect((published.version, published.fileCount, published.size) == (1, 1, 300_000))
        #expect(try await bob.mirror("slides", into: copy.path, from: "alice").hasChanged)
        #expect(try Data(contentsOf: copy.appending(path: "slide")) == content)
        #expect(try await !bob.mirror("slides", into: copy.path).hasChanged)

        try await alice.waitUntilMirrored("slides", by: "bob")
        #expect(try await alice.shares().flatMap(\.mirrors).map(\.name) == ["bob"])
        #expect(await failure { try await bob.mirror("slides", into: source.path) }?.code == .declined)
        try await alice.unshare("slides")
        #expect(try await alice.shares().isEmpty)
    }

    @Test func aMirrorSaysWhereItKeptWhatItCouldNotMove() async throws {
        let (source, copy) = (here + "/source", here + "/copy")
        try FileManager.default.createDirectory(atPath: source, withIntermediateDirectories: true)
        try noise(1).write(to: URL(filePath: source + "/slide"))
        try await alice.share("slides", folder: source)
        try await bob.mirror("slides", into: copy, from: "alice")
        // A mount point cannot be moved, even by root.
        try FileManager.default.createDirectory(atPath: copy + "/added", withIntermediateDirectories: true)
        arrange("mount alice")
        try noise(2).write(to: URL(filePath: source + "/slide"))
        try await alice.share("slides", folder: source)
        try await eventually { try await bob.shares().first?.version == 2 }

        let (notes, note) = AsyncStream<String>.makeStream()
        try await bob.mirror("slides", into: copy, onNote: { note.yield($0) })
        note.finish()
        let told = try await notes.next()
        #expect(told.contains(".copy.peerd/kept"))
    }

    @Test func aMirrorThatIsRefusedStillSaysWhatItKept() async throws {
        let (files, copy, work) = (FileManager.default, here + "/copy", here + "/.copy.peerd")
        try files.createDirectory(atPath: copy + "/added", withIntermediateDirectories: true)
        arrange("mount alice")
        // An update was cut short, and the user has since put another folder in the mirror's place.
        try files.createDirectory(atPath: work, withIntermediateDirectories: true)
        try files.moveItem(atPath: copy, toPath: work + "/previous")
        try files.createDirectory(atPath: copy + "/mine", withIntermediateDirectories: true)

        let (notes, note) = AsyncStream<String>.makeStream()
        let refusal = await failure { try await bob.mirror("slides", into: copy, onNote: { note.yield($0) }) }
        note.finish()
        #expect(refusal?.code == .declined)
        let told = try await notes.next()
        #expect(told.contains(".copy.peerd/kept"))
    }

    @Test func aShareSaysWhatItSkipped() async throws {
        try noise(1).write(to: URL(filePath: here + "/slide"))
        try FileManager.default.createSymbolicLink(atPath: here + "/outward", withDestinationPath: "../other")

        let share = try await alice.share("slides", folder: here, skippingLinks: true)
        #expect(share.fileCount == 1 && share.skipped.count == 1)
        #expect(share.skipped.joined().contains("outward"))
    }

    @Test func aFrozenDaemonIsATimeoutAfterTheClientsPatience() async throws {
        let hasty = PeerClient(socketPath: alice.socketPath, patience: .milliseconds(200))
        arrange("freeze alice")
        let start = ContinuousClock.now
        #expect(await failure { _ = try await hasty.shares() }?.code == .timeout)
        #expect(await failure { try await hasty.share("slides", folder: here) }?.code == .timeout)
        #expect(await failure { try await hasty.mirror("slides", into: here + "/copy") }?.code == .timeout)
        let taken = ContinuousClock.now - start
        #expect(taken < Duration.seconds(20))
        arrange("thaw alice")
    }

    @Test func whatIsNoPathDoesNotStandForTheWorkingDirectory() async {
        for path in ["", ".\0more"] {
            #expect(await failure { try await alice.share("none", folder: path) }?.code == .unsendable)
            #expect(await failure { try await bob.mirror("none", into: path) }?.code == .invalidParams)
        }
    }
}
