import Glibc

/// A trap ends the process before any test can report, so a signal handler names the seed.
enum TrapNotice {
    private nonisolated(unsafe) static var previous = sigaction()

    private static let key: pthread_key_t = {
        var key = pthread_key_t()
        pthread_key_create(&key, nil)
        var action = sigaction()
        action.__sigaction_handler.sa_handler = { number in
            if let text = pthread_getspecific(TrapNotice.key)?.assumingMemoryBound(to: CChar.self) {
                _ = write(STDERR_FILENO, text, strlen(text))
            }
            // The instruction runs again, and this time the runtime prints its backtrace.
            sigaction(number, &TrapNotice.previous, nil)
        }
        for number in [SIGILL, SIGTRAP] { sigaction(number, &action, &previous) }
        return key
    }()

    static func print(_ text: String, ifTrappedIn body: () -> Void) {
        (text + "\n").withCString { text in
            pthread_setspecific(key, text)
            body()
            pthread_setspecific(key, nil)
        }
    }
}
