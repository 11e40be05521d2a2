import ControlProtocol
import Model
import Runtime
import Values

/// Writes one subscription's events about values, at its client's pace.
final class ValueFeed {
    private static let pageBytes = 128 << 10

    private let subscription: Subscription
    private let values: ValueService
    private let reader: ValueReader
    private var isReading = false
    private let loop: any EventLoop
    private lazy var nextTurn = Timer(on: loop) { [weak self] in self?.resume() }

    /// The connection keeps it.
    init(
        for subscription: Subscription, on connection: ControlConnection, values: ValueService,
        loop: any EventLoop
    ) {
        self.subscription = subscription
        self.values = values
        self.loop = loop
        reader = values.makeReader()
        reader.onChange = { [weak self] in self?.resume() }
        connection.whenThereIsRoom { self.resume() }
    }

    private var selection: ValueSelection {
        subscription.resolveSender()
        return ValueSelection(filter: subscription.filter, allowsGuests: subscription.allowsGuests)
    }

    private func resume() {
        guard let connection = subscription.connection, subscription.hasRoom else { return }
        // A body can take six times its size on a line.
        let maxBytes = min(max(1, connection.roomForEvents / 4), Self.pageBytes)
        if reader.hasRecent {
            let (changes, hasMissed) = reader.takeRecent(selection, maxBytes: maxBytes)
            if hasMissed { subscription.miss() }
            write(changes)
            if reader.hasRecent { nextTurn.fire(after: .zero) }
        }
        guard reader.hasLasting, !isReading else { return }
        isReading = true
        let claim = MemoryClaim(on: connection.memory.output, bytes: maxBytes)
        reader.readLasting(keys: subscription.filter, maxBytes: maxBytes) { [self] in
            selection
        } completion: { [self] result in
            claim.bytes = 0
            isReading = false
            guard case .success(let changes) = result else { return subscription.connection?.close() ?? () }
            write(changes)
            resume()
        }
    }

    private func write(_ changes: [ValueChange]) {
        subscription.reportMissed()
        for change in changes {
            let type: EventType = if case .set = change { .value } else { .valueGone }
            guard subscription.types.contains(type) else { continue }
            subscription.connection?.write(type, values.summary(of: change.value))
        }
    }
}
