/// Why the daemon cannot start or go on, with what to do about it.
package struct FatalError: Error, CustomStringConvertible {
    package let description: String

    init(_ description: String) { self.description = description }
}
