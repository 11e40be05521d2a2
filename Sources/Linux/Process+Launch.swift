import Glibc

/// What this process was started with.
extension Process {
    /// Without the program's name. `CommandLine.arguments` would alter those that are not UTF-8.
    package static var argumentBytes: [[UInt8]] {
        (0..<Int(CommandLine.argc)).dropFirst().compactMap { CommandLine.unsafeArgv[$0] }.map {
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
