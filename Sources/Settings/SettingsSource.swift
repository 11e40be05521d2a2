import Linux
import Model

/// Where the settings come from: the files, then the flags. It can be loaded again at any time.
package struct SettingsSource {
    /// Everything that is wrong, each with its place.
    package struct Problems: Error {
        package let lines: [String]

        package init(lines: [String]) { self.lines = lines }
    }

    private static let maxProblems = 20

    /// Read instead of the usual files.
    var configFile: String?
    var flags: [Assignment] = []

    package func load() throws(Problems) -> Settings {
        var entries: [Result<Assignment, PeerError>] = []
        do {
            for path in try files() { entries += try ConfigFile.assignments(in: path) }
        } catch {
            entries.append(.failure(.invalid("\(error)")))
        }
        // An empty value, or a key's first flag, sets aside what came before.
        var firstInForce = Dictionary(flags.map { ($0.key.name, entries.count) }) { first, _ in first }
        let firstFlag = entries.count
        entries += flags.map { .success($0) }
        for case (let index, .success(let it)) in entries.enumerated() where it.value.isEmpty {
            firstInForce[it.key.name] = max(index, firstInForce[it.key.name] ?? 0)
        }
        let standard = Settings.standard
        var (settings, problems) = (standard, [String]())
        for (index, entry) in entries.enumerated() where problems.count < Self.maxProblems {
            if case .failure(let error) = entry { problems.append(error.message) }
            guard case .success(let assignment) = entry else { continue }
            guard !assignment.value.isEmpty || (index >= firstFlag && !assignment.key.repeats) else {
                continue
            }
            do {
                if index >= firstInForce[assignment.key.name] ?? 0 {
                    try assignment.key.apply(&settings, assignment.value)
                } else {
                    // Still checked, so that a mistake does not lie in wait.
                    var scratch = standard
                    try assignment.key.apply(&scratch, assignment.value)
                }
            } catch {
                problems.append("\(assignment.origin): \(error)")
            }
        }
        do {
            if let path = try Self.credential("mesh-key") { try settings.addMeshKeys(from: path) }
            if settings.joinToken == nil, let path = try Self.credential("join-token") {
                try settings.loadJoinToken(from: path)
            }
        } catch {
            problems.append("\(error)")
        }
        guard problems.isEmpty else { throw Problems(lines: problems) }
        return settings
    }

    /// The path of the credential, if systemd has passed one of that name.
    private static func credential(_ name: String) throws(SystemError) -> String? {
        guard let directory = Process.environment("CREDENTIALS_DIRECTORY") else { return nil }
        let path = directory + "/" + name
        return try Files.status(of: path) == nil ? nil : path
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
