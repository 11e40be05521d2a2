/// When a file was last changed.
package struct FileTime: Hashable, Sendable {
    package let seconds: Int64
    package let nanoseconds: Int

    package init(seconds: Int64, nanoseconds: Int = 0) {
        self.seconds = seconds
        self.nanoseconds = min(max(0, nanoseconds), 999_999_999)
    }
}
