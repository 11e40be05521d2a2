import Glibc

/// Plain memory, because a signal handler reads it.
nonisolated(unsafe) private var parent: pid_t = 0

extension Process {
    /// At a clean end, ssh closes both pipes of its `ProxyCommand` and sends it SIGHUP at once. After this
    /// call, such a signal leaves this process five seconds to finish. Any other SIGHUP still ends it.
    package static func lingerAfterDismissal() {
        var action = sigaction()
        sigaction(SIGHUP, nil, &action)
        // A shell that hangs up its jobs is their parent too, but has put them in groups of their own.
        // An ignored signal, as under nohup, stays so.
        guard getpgid(getppid()) == getpgrp(), action.__sigaction_handler.sa_handler == nil else { return }
        parent = getppid()
        action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART
        action.__sigaction_handler.sa_sigaction = { number, info, _ in
            var input = pollfd(fd: STDIN_FILENO, events: 0, revents: 0)
            var output = pollfd(fd: STDOUT_FILENO, events: 0, revents: 0)
            let isFromParent = info?.pointee._sifields._kill.si_pid == parent
            if isFromParent, poll(&input, 1, 0) == 1, poll(&output, 1, 0) == 1 {
                alarm(5)
            } else {
                signal(number, SIG_DFL)
                raise(number)
            }
        }
        sigaction(SIGHUP, &action, nil)
    }
}
