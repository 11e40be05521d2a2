import Foundation
import PeerClient
import Testing

struct FileTests {
    let files = FileManager.default

    func make(_ name: String, _ data: Data) throws -> String {
        let url = URL(filePath: here + "/" + name)
        try files.createDirectory(at: url.deletingLastPathComponent(), withIntermediateDirectories: true)
        try data.write(to: url)
        return url.path
    }

    @Test func aFileArrivesWithItsProgressAndCanBeRemoved() async throws {
        let (messages, (transfers, report)) = (
            try await bob.messages(topics: ["photos"]), AsyncStream<PeerTransfer>.makeStream()
        )
        let receipt = try await alice.sendFile(
            at: make("a.jpg", noise(3 << 20)), to: "bob", name: "b.jpg", topic: "photos"
        ) { report.yield($0) }
        report.finish()
        #expect(receipt.outcomes.map(\.status) == [.delivered])
        let last = try #require(await transfers.reduce(PeerTransfer?.none) { $1 })
        #expect(last.id == receipt.id && last.doneBytes == 3 << 20 && last.totalBytes == 3 << 20)
        #expect(!last.isIncoming && last.peerName == "bob" && last.error == nil)

        let file = try #require(await messages.next().file)
        #expect(file.name == "b.jpg" && files.contents(atPath: file.path) == noise(3 << 20))
        #expect(try await bob.receivedFiles() == [file])
        try await bob.remove(file)
        #expect(!files.fileExists(atPath: file.path))
    }

    @Test func aFolderArrivesWholeAndItsLinksAreAChoice() async throws {
        _ = try [make("site/big", noise(2 << 20)), make("site/inner/small", noise(3))]
        let folder = here + "/site"
        try files.createSymbolicLink(atPath: folder + "/link", withDestinationPath: "inner/small")
        let refusal = await failure { try await alice.sendFile(at: folder, to: "bob") }
        #expect(refusal?.code == .unsendable && refusal?.message.contains("links: .follow") == true)

        let messages = try await bob.messages()
        try await alice.sendFile(at: folder, to: "bob", links: .follow)
        let followed = try #require(await messages.next().file).path
        #expect(
            ["big", "inner/small", "link"].map { files.contents(atPath: followed + "/" + $0) } == [
                noise(2 << 20), noise(3), noise(3),
            ])

        let receipt = try await alice.sendFile(at: folder, to: "bob", delivery: .queued, links: .skip)
        #expect(receipt.outcomes.map(\.status) == [.queued] && receipt.skipped.count == 1)
        let skipped = try #require(await messages.next().file).path
        #expect(try files.contentsOfDirectory(atPath: skipped).sorted() == ["big", "inner"])
    }

    @Test func aFileThatDoesNotKnowItsSizeIsReadToItsEnd() async throws {
        try await alice.sendFile(at: "/proc/version", to: "bob")
        let arrived = files.contents(atPath: try #require(await bob.receivedFiles().first).path)
        #expect(try arrived == FileHandle(forReadingAtPath: "/proc/version")?.readToEnd())
        #expect(arrived?.isEmpty == false)
    }

    @Test func whatCannotBeSentIsRefused() async throws {
        for path in [here + "/missing", "", "-", "/dev/null", "/proc/version\0x"] {
            #expect(
                await failure { try await alice.sendFile(at: path, to: "bob") }?.code == .unsendable,
                "\(path)")
        }
        let path = try make("a", noise(1))
        #expect(
            await failure { try await alice.sendFile(at: path, to: "bob", name: "../a") }?.code
                == .invalidParams)
        #expect(
            await failure { try await alice.sendFile(at: path, to: "bob", delivery: .live) }?.code
                == .invalidParams)
    }

    @Test func anOfferEndsByCancellingOnEitherSideOrIsAccepted() async throws {
        try await bob.call("peer.untrust", ["peer": "alice"])
        let (events, path) = (
            try await bob.events(types: ["transfer.*"]), try make("folder/a", noise(4 << 20))
        )
        func offer() async throws -> PeerTransfer {
            try await events.next { if case .transferOffered(let transfer) = $0 { transfer } else { nil } }
        }
        func end() async throws -> PeerTransfer {
            try await events.next { if case .transferFinished(let transfer) = $0 { transfer } else { nil } }
        }

        let abandoned = Task { await failure { try await alice.sendFile(at: here + "/folder", to: "bob") } }
        #expect(try await offer().isFolder)
        abandoned.cancel()
        #expect(await abandoned.value?.code == .taskCancelled)
        #expect(try await end().error?.code == .cancelled)

        async let refused = failure { try await alice.sendFile(at: path, to: "bob") }
        try await bob.cancelTransfer(offer().id)
        #expect(await refused?.code == .cancelled)

        async let changed = failure { try await alice.sendFile(at: here + "/folder", to: "bob") }
        let waiting = try await offer()
        _ = try make("folder/a", noise(5))
        // The sender reads ahead, so it may have noticed already, and withdrawn the offer.
        try? await bob.accept(waiting.id)
        #expect(await changed?.code == .sourceChanged)

        async let accepted = alice.sendFile(at: path, to: "bob")
        try await bob.accept(offer().id)
        #expect(try await accepted.outcomes.map(\.status) == [.delivered])
        let file: PeerFile = try await events.next {
            if case .transferFinished(let transfer) = $0 { transfer.file } else { nil }
        }
        #expect(files.contents(atPath: file.path) == noise(5))
    }

    @Test func aFolderOutlivesTheReceiversRestart() async throws {
        _ = try make("folder/a", noise(8 << 20))
        let events = try await bob.events(types: ["transfer.started"])
        arrange("slow alice")
        async let receipt = alice.sendFile(at: here + "/folder", to: "bob")
        _ = try await events.next()
        arrange("restart bob")
        #expect(try await bob.receivedFiles().isEmpty)
        arrange("hasten alice")
        #expect(try await receipt.outcomes.map(\.status) == [.delivered])
        #expect(
            try await bob.receivedFiles().map { files.contents(atPath: $0.path + "/a") } == [noise(8 << 20)])
    }
}
