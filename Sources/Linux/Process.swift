import CLinux
import Glibc

/// This process and its surroundings.
package enum Process {
    /// Nil if unset or empty.
    package static func environment(_ name: String) -> String? {
        getenv(name).map { String(cString: $0) }.flatMap { $0.isEmpty ? nil : $0 }
    }

    package static let user = geteuid()

    package static var hostName: String {
        var buffer = [CChar](repeating: 0, count: 256)
        gethostname(&buffer, buffer.count - 1)
        return String(
            decoding: buffer.prefix { $0 != 0 }.map { UInt8(truncatingIfNeeded: $0) }, as: UTF8.self)
    }

    /// Writing to a closed pipe or past a file size limit becomes an error instead of a fatal signal.
    package static func ignoreWriteSignals() {
        signal(SIGPIPE, SIG_IGN)
        signal(SIGXFSZ, SIG_IGN)
    }

    /// The soft limit is low only for the sake of `select`, which we never call.
    package static func raiseDescriptorLimit() {
        var limit = rlimit()
        let resource = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
        guard getrlimit(resource, &limit) == 0 else { return }
        limit.rlim_cur = limit.rlim_max
        setrlimit(resource, &limit)
    }

    package static var descriptorLimit: Int { Int(getdtablesize()) }

    package static var isOutOfDescriptors: Bool {
        let probe = open("/", O_RDONLY | O_CLOEXEC)
        guard probe >= 0 else { return errno == EMFILE || errno == ENFILE }
        close(probe)
        return false
    }

    /// Fixes the size from which a block is mapped alone, and so is given back when it is freed.
    /// Left to itself, glibc raises that size after one large message and then keeps the memory.
    package static func keepHeapSmall() {
        mallopt(M_MMAP_THRESHOLD, 2 << 20)
        mallopt(M_TRIM_THRESHOLD, 4 << 20)
        mallopt(M_ARENA_MAX, 2)
    }

    /// Gives back the free pages in the middle of the heap. Left to itself, glibc gives back
    /// only those at its end.
    package static func trimHeap() { malloc_trim(0) }
}
