import Glibc
import Model

/// An executable file and the arguments to give it.
package struct Program: Sendable {
    package let name: String
    private let path: String
    private let arguments: [[UInt8]]

    /// Looks for the first word as a shell would, so that a mistake shows before the program is needed.
    package init(_ words: [[UInt8]]) throws(SystemError) {
        let name = String(decoding: words.first ?? [], as: UTF8.self)
        let folders = (Process.environment("PATH") ?? "/usr/local/bin:/usr/bin:/bin")
            .split(separator: ":", omittingEmptySubsequences: false)
        let candidates = name.contains("/") ? [name] : folders.map { ($0.isEmpty ? "." : $0) + "/" + name }
        let files = candidates.filter { (try? Files.status(of: $0))?.isDirectory == false }
        guard let path = files.first(where: { access($0, X_OK) == 0 }) else {
            throw SystemError("run \(name.quoted)", code: files.isEmpty ? ENOENT : EACCES)
        }
        self.name = name
        self.path = path
        arguments = words
    }

    /// The child has every signal unblocked and at its default, and none of the descriptors that we opened.
    func spawn(
        variables: [String: [UInt8]], input: FileDescriptor, output: FileDescriptor?,
        errorOutput: FileDescriptor?, leadsGroup: Bool
    ) throws(SystemError) -> pid_t {
        func check(_ code: Int32) throws(SystemError) {
            guard code == 0 else { throw SystemError("run \(name.quoted)", code: code) }
        }
        var actions = posix_spawn_file_actions_t()
        try check(posix_spawn_file_actions_init(&actions))
        defer { posix_spawn_file_actions_destroy(&actions) }
        try check(posix_spawn_file_actions_adddup2(&actions, input.raw, STDIN_FILENO))
        if let output { try check(posix_spawn_file_actions_adddup2(&actions, output.raw, STDOUT_FILENO)) }
        if let errorOutput {
            try check(posix_spawn_file_actions_adddup2(&actions, errorOutput.raw, STDERR_FILENO))
        }

        var attributes = posix_spawnattr_t()
        try check(posix_spawnattr_init(&attributes))
        defer { posix_spawnattr_destroy(&attributes) }
        var (all, none) = (sigset_t(), sigset_t())
        sigfillset(&all)
        sigemptyset(&none)
        try check(posix_spawnattr_setsigdefault(&attributes, &all))
        try check(posix_spawnattr_setsigmask(&attributes, &none))
        let flags = POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | (leadsGroup ? POSIX_SPAWN_SETPGROUP : 0)
        try check(posix_spawnattr_setflags(&attributes, Int16(flags)))

        let (words, environment) = (
            Self.cStrings(arguments), Self.cStrings(Self.environment(with: variables))
        )
        defer { for string in words + environment { free(string) } }
        var id: pid_t = 0
        try check(posix_spawn(&id, path, &actions, &attributes, words, environment))
        return id
    }

    private static func environment(with variables: [String: [UInt8]]) -> [[UInt8]] {
        var entries: [[UInt8]] = []
        var next = environ
        while let entry = next.pointee {
            let bytes = Array(UnsafeRawBufferPointer(start: entry, count: strlen(entry)))
            let key = String(decoding: bytes.prefix { $0 != UInt8(ascii: "=") }, as: UTF8.self)
            if variables[key] == nil { entries.append(bytes) }
            next += 1
        }
        return entries + variables.map { Array("\($0)=".utf8) + $1 }
    }

    /// Ends with nil. The caller frees each.
    private static func cStrings(_ words: [[UInt8]]) -> [UnsafeMutablePointer<CChar>?] {
        words.map { strdup($0.cString) } + [nil]
    }
}
