import Model
import Settings

/// What every layer is given. It leads to no peer and to no service.
package final class Runtime {
    package let loop: any EventLoop
    package let log: Log
    package let health: Health
    package let memory: MemoryBudget
    /// Whoever changes these also has the services told.
    package var settings: Settings {
        didSet {
            log.level = settings.logLevel
            memory.limit = settings.memoryBytes
        }
    }

    private let wakeTask: CoalescedTask

    /// `describe` puts trouble into words, which no layer below the control socket does.
    package init(loop: any EventLoop, log: Log, settings: Settings, describe: @escaping (Trouble) -> Finding)
    {
        self.loop = loop
        self.log = log
        self.settings = settings
        health = Health(loop: loop, log: log, describe: describe)
        memory = MemoryBudget(limit: settings.memoryBytes)
        wakeTask = CoalescedTask(loop: loop) { [weak memory] in memory?.wakeWaiters() }
        memory.onWakeDue = wakeTask.schedule
    }

    package var now: Instant { loop.now }
}
