import Glibc
import Linux

/// C's `main`, which SwiftPM links to `MODULE_main`. A `main.swift` would not be given `argv`.
/// The module must have a second file, or the compiler takes this one for a `main.swift`.
@_cdecl("peerd_main")
public func enter(argc: Int32, argv: UnsafePointer<UnsafePointer<CChar>?>) -> Int32 {
    // `exit` would have OpenSSL free its state while a worker may still be using it.
    _exit(run(arguments: Process.arguments(argc: argc, argv: argv)))
}
