/// Work that is asked for many times in one event and done once after it.
package final class CoalescedTask {
    private let loop: any EventLoop
    private let work: () -> Void
    private var isScheduled = false

    package init(loop: any EventLoop, work: @escaping () -> Void) {
        self.loop = loop
        self.work = work
    }

    package func schedule() {
        guard !isScheduled else { return }
        isScheduled = true
        loop.afterThisEvent { [weak self] in
            self?.isScheduled = false
            self?.work()
        }
    }
}
