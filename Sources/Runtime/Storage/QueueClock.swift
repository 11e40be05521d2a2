import Store

/// The clock by which queued messages and files expire. It runs on across restarts.
package struct QueueClock {
    private let start: OutboxClock
    private let loop: any EventLoop
    private let storage: Storage

    package init(loop: any EventLoop, storage: Storage) throws(StoreError) {
        self.loop = loop
        self.storage = storage
        let saved = try storage.load { store throws(StoreError) in try store.outbox.clock() }
        start =
            saved?.advanced(bootID: loop.bootID, uptime: loop.now, wall: loop.date)
            ?? OutboxClock(bootID: loop.bootID, uptime: loop.now, wall: loop.date)
        save()
    }

    package var current: OutboxClock { start.advanced(uptime: loop.now, wall: loop.date) }
    package var reading: Duration { current.reading }

    /// Keeps a time to live from being lost to the reboot of a machine whose wall clock cannot be believed.
    package func save() {
        storage.run { [current] store throws(StoreError) in
            if try store.outbox.needsClock() { try store.outbox.save(current) }
        }
    }
}
