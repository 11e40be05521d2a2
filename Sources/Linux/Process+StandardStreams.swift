import Glibc

/// The standard streams, which this process shares with others.
extension Process {
    /// Standard input was closed, or nohup has put `/dev/null` there, open only for writing.
    package static var hasNoStandardInput: Bool {
        var (input, null) = (stat(), stat())
        return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0
            && input.st_mode & S_IFMT == S_IFCHR && input.st_rdev == null.st_rdev
    }

    /// Throws the error of an earlier write, which NFS and FUSE may keep until a descriptor is closed.
    package static func flushStandardOutput() throws(SystemError) {
        let operation = "write to standard output"
        let copy = try systemCall(operation) { dup(STDOUT_FILENO) }
        // Never retried: Linux frees the number even when close reports EINTR.
        guard close(copy) == 0 else { throw SystemError(operation, code: errno) }
    }

    /// Lets the reader of standard output see its end while this process goes on.
    package static func endStandardOutput() throws(SystemError) {
        try flushStandardOutput()
        // One socket for both directions stays open as standard input. Any other may have more writers.
        var (input, output) = (stat(), stat())
        if fstat(0, &input) == 0, fstat(1, &output) == 0,
            (input.st_dev, input.st_ino) == (output.st_dev, output.st_ino)
        {
            FileDescriptor.standardOutput.shutDownWriting()
        }
        let nothing = try FileDescriptor(opening: "/dev/null", flags: O_WRONLY)
        defer { withExtendedLifetime(nothing) {} }
        try systemCall("close standard output") { dup2(nothing.raw, STDOUT_FILENO) }
    }
}
