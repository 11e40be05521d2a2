import Glibc

/// A terminal that a program takes over key by key, and gives back as it found it.
package final class Terminal {
    package struct Size: Equatable, Sendable {
        package let columns: Int
        package let rows: Int

        package init(columns: Int, rows: Int) { (self.columns, self.rows) = (columns, rows) }
    }

    package let descriptor: FileDescriptor
    private var original: termios?

    /// The controlling terminal, wherever the standard streams lead.
    package init() throws(SystemError) {
        descriptor = try FileDescriptor(opening: "/dev/tty", flags: O_RDWR | O_NOCTTY)
    }

    package init(_ descriptor: FileDescriptor) { self.descriptor = descriptor }

    deinit { restore() }

    /// 80 by 24 where it is not known, as on a serial line.
    package var size: Size {
        var window = winsize()
        _ = ioctl(descriptor.raw, UInt(TIOCGWINSZ), &window)
        return Size(
            columns: window.ws_col > 0 ? Int(window.ws_col) : 80,
            rows: window.ws_row > 0 ? Int(window.ws_row) : 24)
    }

    /// In the background this stops us until `fg`, so that we never save the shell's own settings.
    package func awaitForeground() throws(SystemError) {
        try systemCall("wait for the terminal") { tcdrain(descriptor.raw) }
    }

    /// Turns off echo and line editing. Ctrl-C and Ctrl-Z still send their signals.
    package func readKeys() throws(SystemError) {
        var settings = termios()
        try systemCall("read the terminal's settings") { tcgetattr(descriptor.raw, &settings) }
        original = original ?? settings
        settings.c_lflag &= ~tcflag_t(ICANON | ECHO | IEXTEN)
        // Flow control would let Ctrl-S block our writes, and with them our answer to a signal.
        settings.c_iflag &= ~tcflag_t(IXON | ISTRIP)
        withUnsafeMutableBytes(of: &settings.c_cc) { ($0[Int(VMIN)], $0[Int(VTIME)]) = (1, 0) }
        try systemCall("set up the terminal") { tcsetattr(descriptor.raw, TCSANOW, &settings) }
    }

    /// Unread keys are dropped, so that the shell does not run them.
    package func restore() {
        guard var settings = original else { return }
        original = nil
        Self.discardInput(of: descriptor)
        tcsetattr(descriptor.raw, TCSANOW, &settings)
    }

    /// Drops what has been typed and not read, an unfinished line included.
    package static func discardInput(of descriptor: FileDescriptor) { tcflush(descriptor.raw, TCIFLUSH) }
}

extension FileDescriptor {
    /// Whether this is our terminal, and another job has it.
    package var isTerminalOfAnotherJob: Bool { ![-1, getpgrp()].contains(tcgetpgrp(raw)) }
}
