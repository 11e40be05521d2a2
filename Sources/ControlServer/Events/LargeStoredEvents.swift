import Messaging
import Model
import Store

/// The events of large stored messages. Each is read and rendered once for all the
/// subscribers that are at it.
final class LargeStoredEvents {
    /// The event is nil if the inbox has dropped its message meanwhile.
    typealias Completion = (Result<SharedBytes?, StoreError>) -> Void

    /// A read that is under way or waits for memory. It is given up when no subscriber keeps it.
    final class Read {
        fileprivate let claim: MemoryClaim
        fileprivate var completions: [Completion] = []

        fileprivate init(claim: MemoryClaim) { self.claim = claim }
    }

    private struct Entry {
        weak var event: SharedBytes?
        weak var read: Read?
    }

    private let inbox: InboxService
    private let memory: ClientMemory
    /// By `seq`.
    private var entries: [Int: Entry] = [:]

    init(inbox: InboxService, memory: ClientMemory) {
        self.inbox = inbox
        self.memory = memory
    }

    /// Nil unless some connection still holds it.
    func existingEvent(seq: Int) -> SharedBytes? { entries[seq]?.event }

    func hasRoom(for stored: StoredMessage) -> Bool {
        existingEvent(seq: stored.seq) != nil
            || memory.makeClaim().account.admits(
                ClientMemory.lineBytes(forMessages: stored.message.inboxBytes))
    }

    func event(for stored: StoredMessage) -> SharedBytes {
        if let event = existingEvent(seq: stored.seq) { return event }
        var line: [UInt8] = []
        line.reserveCapacity(stored.message.inboxBytes + 1024)
        var writer = StoredEventWriter()
        writer.write(stored, to: &line)
        let event = memory.share(line)
        update(stored.seq) { $0.event = event }
        return event
    }

    /// Reads the message, whose size is `bytes`, once the budget has room for its event.
    func read(seq: Int, bytes: Int, completion: @escaping Completion) -> Read {
        let earlier = entries[seq]?.read
        let read = earlier ?? Read(claim: memory.makeClaim())
        read.completions.append(completion)
        guard earlier == nil else { return read }
        update(seq) { $0.read = read }
        startRead(seq: seq, bytes: bytes)
        return read
    }

    private func startRead(seq: Int, bytes: Int) {
        let retry: () -> Void = { [weak self] in self?.startRead(seq: seq, bytes: bytes) }
        guard let read = entries[seq]?.read,
            read.claim.grow(to: ClientMemory.lineBytes(forMessages: bytes), retry: retry)
        else { return }
        inbox.page(after: seq - 1, filter: MessageFilter(), limit: 1, maxBytes: bytes) { [self] result in
            entries[seq]?.read = nil
            read.claim.bytes = 0
            let found = result.map { $0.messages.first { $0.seq == seq }.map(event) }
            for completion in read.completions { completion(found) }
        }
    }

    private func update(_ seq: Int, _ change: (inout Entry) -> Void) {
        // Sweeping at every so many keeps the cost for each small.
        if entries.count % 64 == 63 {
            entries = entries.filter { $0.value.event != nil || $0.value.read != nil }
        }
        change(&entries[seq, default: Entry()])
    }
}
