import Linux
import Model

/// Where the settings come from: the files, then the flags. It can be loaded again at any time.
package struct SettingsSource {
    /// Everything that is wrong, each with its place.
    package struct Problems: Error {
        package let lines: [String]
    }

    /// Read instead of the usual files.
    var configFile: String?
    var flags: [Assignment] = []

    package func load() throws(Problems) -> Settings {
        var problems: [String] = []
        var assignments: [Assignment] = []
        do {
            for path in try files() {
                assignments += try ConfigFile.assignments(in: path, problems: &problems)
            }
        } catch {
            problems.append("\(error)")
        }
        var settings = Settings.standard
        for (index, assignment) in (assignments + flags).enumerated() {
            let isFlag = index >= assignments.count
            let later =
                isFlag ? flags.dropFirst(index - assignments.count + 1) : assignments.dropFirst(index + 1)
            let name = assignment.key.name
            let isOverridden =
                later.contains { $0.key.name == name && $0.value.isEmpty }
                || (!isFlag && flags.contains { $0.key.name == name })
            guard !assignment.value.isEmpty || (isFlag && !assignment.key.repeats) else { continue }
            do {
                if isOverridden {
                    // Still checked, so that a mistake does not lie in wait.
                    var scratch = Settings.standard
                    try assignment.key.apply(&scratch, assignment.value)
                } else {
                    try assignment.key.apply(&settings, assignment.value)
                }
            } catch {
                problems.append("\(assignment.origin): \(error)")
            }
        }
        do {
            try settings.loadMeshKeyCredential()
        } catch {
            problems.append("\(error)")
        }
        guard problems.isEmpty else { throw Problems(lines: problems) }
        return settings
    }

    private func files() throws(SystemError) -> [String] {
        if let configFile { return [configFile] }
        guard let main = Scope.current.configDirectory.map({ $0 + "/peerd.conf" }) else { return [] }
        let dropIns = try Files.status(of: main + ".d") == nil ? [] : Files.names(in: main + ".d")
        return (try Files.status(of: main) == nil ? [] : [main])
            + dropIns.filter { $0.hasSuffix(".conf") && !$0.hasPrefix(".") }.sorted().map {
                "\(main).d/\($0)"
            }
    }
}

extension Settings {
    /// One key a line. Returns how many there were.
    @discardableResult
    mutating func addMeshKeys(from path: String) throws -> Int {
        let lines = try ConfigFile.lines(of: path)
        for (number, line) in lines {
            do {
                let key = try MeshKey(line)
                if !meshKeys.contains(key) { meshKeys.append(key) }
            } catch {
                throw PeerError.invalid("\(path):\(number): \(error)")
            }
            guard meshKeys.count <= MeshKey.maxCount else {
                throw PeerError.invalid(
                    "\(path):\(number): there are more than \(MeshKey.maxCount) mesh keys")
            }
        }
        return lines.count
    }

    fileprivate mutating func loadMeshKeyCredential() throws {
        guard let path = Process.environment("CREDENTIALS_DIRECTORY").map({ $0 + "/mesh-key" }),
            try Files.status(of: path) != nil
        else { return }
        try addMeshKeys(from: path)
    }
}
