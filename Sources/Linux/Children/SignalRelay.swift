import Glibc

private let capacity = 1024
/// Zero marks a free place. It is plain memory because a signal handler reads it.
nonisolated(unsafe) private let targets: UnsafeMutableBufferPointer<pid_t> = {
    let buffer = UnsafeMutableBufferPointer<pid_t>.allocate(capacity: capacity)
    buffer.initialize(repeating: 0)
    return buffer
}()

/// Sends SIGTERM to the children when a signal ends this process.
enum SignalRelay {
    private static let signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM]

    private static let installation: Void = {
        _ = targets
        // If it was inherited as ignored, the kernel would throw exit statuses away.
        signal(SIGCHLD, SIG_DFL)
        for number in signals {
            var action = sigaction()
            sigaction(number, nil, &action)
            // One that is ignored, as under nohup, stays so.
            guard action.__sigaction_handler.sa_handler == nil else { continue }
            action.sa_flags = SA_NODEFER
            action.__sigaction_handler.sa_handler = { number in
                var index = 0
                while index < capacity {
                    if targets[index] != 0 { kill(targets[index], SIGTERM) }
                    index += 1
                }
                signal(number, SIG_DFL)
                raise(number)
                // The first process of a container survives that.
                _exit(128 + number)
            }
            sigaction(number, &action, nil)
        }
    }()

    /// Keeps the signals waiting until `release`, so that none falls between a child's start and `add`.
    static func hold() -> sigset_t {
        installation
        var (held, previous) = (sigset_t(), sigset_t())
        sigemptyset(&held)
        for number in signals { sigaddset(&held, number) }
        pthread_sigmask(SIG_BLOCK, &held, &previous)
        return previous
    }

    static func release(_ previous: sigset_t) {
        var previous = previous
        pthread_sigmask(SIG_SETMASK, &previous, nil)
    }

    static func add(_ target: pid_t) throws(SystemError) {
        guard let index = targets.firstIndex(of: 0) else {
            throw SystemError("run more than \(capacity) commands at once", code: EAGAIN)
        }
        targets[index] = target
    }

    static func remove(_ target: pid_t) {
        if let index = targets.firstIndex(of: target) { targets[index] = 0 }
    }
}
