import Model
import Runtime
import Session

/// Keeps a peer's copy of a table current, for one session. It holds only the keys that have changed,
/// so a peer that is behind skips to the newest. If the peer drops the channel, the whole table is
/// told again on a new one.
package final class TableSender {
    /// A peer that drops every channel must not make us spin.
    private static let reopenDelay = Duration.milliseconds(200)

    private let kind: Channel.Kind
    private let loop: any EventLoop
    private let allKeys: () -> [[UInt8]]
    private let value: ([UInt8]) -> [UInt8]?
    private weak var multiplexer: Multiplexer?
    private var channel: Channel?
    private var told: Set<[UInt8]> = []
    private var dueSets: Set<[UInt8]> = []
    private var dueRemovals: Set<[UInt8]> = []
    private var isComplete = false
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.flush() }
    private lazy var reopening = Timer(on: loop) { [weak self] in self?.open() }

    /// `value` gives nil for a key that the peer is not to have.
    package init(
        _ kind: Channel.Kind, on multiplexer: Multiplexer, loop: any EventLoop,
        allKeys: @escaping () -> [[UInt8]], value: @escaping ([UInt8]) -> [UInt8]?
    ) {
        self.kind = kind
        self.multiplexer = multiplexer
        self.loop = loop
        self.allKeys = allKeys
        self.value = value
        open()
    }

    package func isCurrent(for peer: Peer) -> Bool { multiplexer != nil && multiplexer === peer.multiplexer }

    /// The entry has been added, changed or removed.
    package func update(_ key: [UInt8], exists: Bool) {
        guard channel != nil else { return }
        if exists {
            dueRemovals.remove(key)
            dueSets.insert(key)
        } else {
            dueSets.remove(key)
            if told.contains(key) { dueRemovals.insert(key) }
        }
        task.schedule()
    }

    /// Any entry may have changed.
    package func updateAll() {
        dueSets = Set(allKeys())
        dueRemovals = told.subtracting(dueSets)
        task.schedule()
    }

    private func open() {
        guard let multiplexer, !multiplexer.hasEnded else { return }
        channel = multiplexer.open(kind)
        channel?.onChange = { [weak self] in self?.task.schedule() }
        told = []
        isComplete = false
        updateAll()
    }

    private func flush() {
        guard let channel else { return }
        guard channel.failure == nil else {
            self.channel = nil
            return reopening.fire(after: Self.reopenDelay)
        }
        let room = channel.room
        var output: [UInt8] = []
        // Removals go first, to make room at a peer that holds as many entries as it takes.
        while output.count < room, let key = dueRemovals.popFirst() ?? dueSets.popFirst() {
            if let value = value(key) {
                told.insert(key)
                TableUpdate.set(key, value: value).write(to: &output)
            } else if told.remove(key) != nil {
                TableUpdate.remove(key).write(to: &output)
            }
        }
        if !isComplete, dueSets.isEmpty {
            isComplete = true
            TableUpdate.complete.write(to: &output)
        }
        if !output.isEmpty { channel.write(output[...]) }
    }
}
