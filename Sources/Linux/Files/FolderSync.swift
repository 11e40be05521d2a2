/// Makes a new folder last with the fewest calls that reach its disk: one for the whole file system where
/// that works, and otherwise one for each file and directory.
package struct FolderSync: Sendable {
    private let root: Directory
    private let isAllAtOnce: Bool

    /// Make it before writing: `syncfs` reports only the errors that came after `root` was opened.
    package init(for root: Directory) throws(SystemError) {
        self.root = root
        isAllAtOnce = try root.descriptor.isOnNativeFileSystem()
    }

    package func finished(_ file: FileDescriptor) throws(SystemError) {
        if !isAllAtOnce { try file.syncWritten() }
    }

    /// Call after the last change to the directory's entries.
    package func finished(_ directory: Directory) throws(SystemError) {
        if !isAllAtOnce { try directory.sync() }
    }

    package func finish() throws(SystemError) {
        if isAllAtOnce { try root.descriptor.syncFileSystem() } else { try root.sync() }
    }
}
