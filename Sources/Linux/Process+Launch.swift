import Glibc

/// What this process was started with.
extension Process {
    /// `main`'s arguments, without the program's name. `CommandLine` looks for them beside `environ`, and
    /// so finds none once a preloaded library has called `setenv`.
    package static func arguments(argc: Int32, argv: UnsafePointer<UnsafePointer<CChar>?>) -> [[UInt8]] {
        (0..<Int(argc)).dropFirst().compactMap { argv[$0] }.map {
            Array(UnsafeRawBufferPointer(start: $0, count: strlen($0)))
        }
    }

    /// Keeps a socket from taking the number of a standard descriptor that the caller closed.
    /// Each stand-in is opened the wrong way round, so that using it still fails.
    package static func reserveStandardDescriptors() {
        for number: Int32 in 0...2 where fcntl(number, F_GETFD) < 0 {
            _ = open("/dev/null", number == 0 ? O_WRONLY : O_RDONLY)
        }
    }
}
