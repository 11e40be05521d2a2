import CLinux
import ControlProtocol
import Linux
import Model

/// Has one member publish a share of one file again and again, and any member copy it. Every copy must be a
/// version that was published, and at the end all must get the last one.
final class ShareBook {
    private static let name = "slides"

    /// Each that may have been published, oldest first.
    private var attempts: [[UInt8]] = []
    /// The place among those of the last that is known to have been.
    private var lastPublished: Int?
    private var publishingIncarnation: Int?

    func act(in world: World) {
        if world.scheduler.chance(0.4) {
            publish(in: world)
        } else {
            copy(on: world.scheduler.pick(world.members)) { _ in }
        }
    }

    func settle(in world: World) {
        guard let lastPublished else { return }
        for machine in world.members {
            world.complete("copying the share", count: 1, within: .seconds(120)) { done in
                copy(on: machine) { [self] place in
                    if place ?? -1 < lastPublished {
                        Verdict.broke(
                            .successIsTrue,
                            "\(machine.name) ends with \(place.map { "attempt \($0)" } ?? "none") of \(attempts.count) at the share"
                        )
                    }
                    done()
                }
            }
        }
    }

    private func publish(in world: World) {
        let publisher = world.members[world.members.count - 1]
        guard publishingIncarnation != publisher.incarnation, let client = publisher.connect(isKept: true)
        else { return }
        publishingIncarnation = publisher.incarnation
        let place = attempts.count
        // Most of it stays the same, and some of that gives way to compression.
        var random = SeededRandom(seed: 19)
        var content = Array("version \(place)".utf8)
        for index in 0..<world.scheduler.pick([0, 20_000, 50_000]) {
            content.append(bigEndian: index < 30_000 ? random.next() : 7)
        }
        attempts.append(content)
        let file = Verdict.require {
            let file = try FileDescriptor.holding(content)
            try file.set(modified: FileTime(seconds: Int64(place)))
            return file
        }
        let entry = EntrySummary {
            $0.path = Array("file".utf8)
            $0.size = Int64(content.count)
            $0.modifiedSeconds = Double(place)
        }
        client.call(Methods.shareBegin, { $0.name = Self.name })
        client.call(Methods.shareAdd, { $0.entries = [entry] })
        client.call(Methods.sharePut, passing: file, { $0.hasDescriptor = true })
        client.call(Methods.shareCommit) { _ in
        } completion: { [self] result in
            publishingIncarnation = nil
            client.onEvent = nil
            guard case .success = result else { return }
            Tally.count(.sharesPublished)
            lastPublished = place
        }
    }

    /// `completion` gets the copy's place among the attempts, or nil if it has failed.
    private func copy(on machine: Machine, completion: @escaping (Int?) -> Void) {
        guard let client = machine.connect(isKept: true) else { return }
        let file = FileDescriptor(owning: memfd_create("copy", 0))
        client.call(Methods.shareOpen, timeout: .seconds(300), { $0.name = Self.name })
        client.call(Methods.shareEntries, timeout: .seconds(300), { _ in })
        client.call(Methods.shareGet, passing: file, timeout: .seconds(300)) {
            $0.hasDescriptor = true
        } completion: { [self] result in
            client.onEvent = nil
            guard case .success = result else { return completion(nil) }
            guard let place = attempts.lastIndex(of: Verdict.require { try file.read(1 << 20, at: 0) }) else {
                Verdict.broke(.successIsTrue, "\(machine.name) has a copy of the share that nobody published")
            }
            Tally.count(.sharesCopied)
            completion(place)
        }
    }
}
