import Linux
import Model

@testable import Settings

/// The same bytes as a config file, as a file of mesh keys, and as flags with a NUL between each two.
enum SettingsTarget: FuzzTarget {
    static let name = "settings"
    static let maxBytes = 2048

    static var words: [[UInt8]] {
        let marks = [" # ", "\"", "“", "”", "[peerd]", "!", "--config", "ms", "GiB", "trusted"]
        return (SettingKey.all.flatMap { ["\n\($0.name)=", "\0\($0.flag)="] } + marks + String.awkward).map(
            \.bytes)
    }

    private static let (file, wideFile) = ("./peerd.conf", "./wide.conf")
    private static let examples = [
        "Name": "'Room #4' # ours", "Service": "photo-share", "Info": "room=1", "Match": "room=1",
        "Group": "a, b", "Port": "21421", "Interface": "eth* !docker*", "Advertise": "no", "Browse": "on",
        "AutoConnect": "trusted", "MaxSessions": "9", "Admit": "ask", "Peer": "bob:1 [fe80::1%eth0]:2",
        "MeshKeyFile": "peerd.conf", "CertificateFile": "peerd.conf", "LinkTimeout": "2.5s", "Grace": "1m",
        "InboxSize": "1.5G", "OutboxSize": "64K", "LogLevel": "debug",
    ]

    static func seeds() -> [[UInt8]] {
        SettingKey.all.flatMap { key in
            let value = examples[key.name] ?? "path"
            return [
                "; note\r\n\(key.name) = \(value)\n".bytes, "\(key.flag)\0\(value)\0--check-config".bytes,
            ]
        } + [wide("Name=Zoë"), String(repeating: "0123456789abcdef", count: 4).bytes, "--help".bytes]
    }

    static func run(_ input: [UInt8]) throws {
        try write(input, to: file)
        var keyed = Settings.standard
        if (try? keyed.addMeshKeys(from: file)) != nil {
            check(keyed.meshKeys.count <= MeshKey.maxCount, "mesh keys are bounded")
        }
        try checkFile(input)
        let arguments = input.split(separator: 0, omittingEmptySubsequences: false)
        do {
            switch try Invocation(arguments: arguments.map { String(decoding: $0, as: UTF8.self) }) {
            case .run(let source), .check(let source): _ = load(flags: source.flags)
            case .print: break
            }
        } catch {
            checkPrintable(error.message)
        }
    }

    private static func checkFile(_ input: [UInt8]) throws {
        let entries = try ConfigFile.assignments(in: file)
        let assignments = entries.compactMap { try? $0.get() }
        check(!assignments.contains { $0.value.utf8.contains(0) }, "the C library sees all of a value")
        for case .failure(let error) in entries { checkPrintable(error.message) }
        if let text = String(validating: input, as: UTF8.self) {
            try write(wide(text), to: wideFile)
            let again = try ConfigFile.assignments(in: wideFile).map { try? $0.get().value }
            check(again == entries.map { try? $0.get().value }, "UTF-16 reads as UTF-8 does")
        }
        guard readsOnlyOurFile(assignments), let settings = load(SettingsSource(configFile: file)) else {
            return
        }
        guard !assignments.contains(where: \.value.isEmpty) else { return }
        guard
            case .run(let source) = try Invocation(
                arguments: assignments.map { "\($0.key.flag)=\($0.value)" })
        else { return check(false, "settings are not taken for other options") }
        check(load(flags: source.flags) == settings, "flags mean what the file's keys do")
    }

    /// Any other path could name a device, or a file that is none of our business.
    private static func readsOnlyOurFile(_ assignments: [Assignment]) -> Bool {
        assignments.allSatisfy { $0.key.placeholder != "FILE" || $0.value.hasSameBytes(as: file) }
    }

    private static func load(flags: [Assignment]) -> Settings? {
        readsOnlyOurFile(flags) ? load(SettingsSource(configFile: "/dev/null", flags: flags)) : nil
    }

    private static func load(_ source: SettingsSource) -> Settings? {
        do {
            let settings = try source.load()
            check(settings.groups.count <= Limits.groups, "groups are bounded")
            check(min(settings.inboxBytes, settings.outboxBytes) >= 4096, "a size has a floor")
            check((.zero...Limits.longestDuration).contains(settings.grace), "a duration is bounded")
            _ = settings.interfaces.allows("eth0")
            return settings
        } catch {
            check((1...21).contains(error.lines.count), "a refusal gives a few reasons")
            for line in error.lines { checkPrintable(line) }
            return nil
        }
    }

    private static func wide(_ text: String) -> [UInt8] {
        ([0xFEFF] + text.utf16).flatMap { [UInt8($0 & 255), UInt8($0 >> 8)] }
    }
}
