import ControlProtocol
import Glibc
import Linux
import Model

/// The traces that the move of one file leaves in the destination, by which a later run can finish it.
///
/// The copy is made as a *part*. Once that is on disk a *note* is made beside it, and the part gets its real
/// name. The note goes after the daemon's copy has. So a note with no part says that the file has been
/// placed, even if its user has taken it away since, and the note is always removed before the part is.
struct Move {
    static let prefix = ".peerctl-"

    let part: FileName
    private let note: FileName
    /// A folder that is being replaced, on a disk that cannot swap two names.
    private let old: FileName
    private let directory: Directory

    /// Names a file of one daemon for as long as the daemon has it, and no other.
    static func key(of file: ListedFile, daemon: PeerID) throws(SystemError) -> String {
        var digest = Digest()
        digest.add(file.path.bytes + Array((file.id ?? "").utf8))
        if let seq = file.seq {
            digest.add(Int64(seq))
        } else if let stamp = try file.path.stampIfPresent(followingLinks: false) {
            digest.add(stamp.status.size, stamp.changed.seconds, Int64(stamp.changed.nanoseconds))
        }
        return "\(prefix)\(daemon.short)-\(digest.text)"
    }

    /// The keys of that daemon's moves which have left something in `directory`.
    static func keys(in directory: Directory, daemon: PeerID) throws(SystemError) -> Set<String> {
        let start = Array("\(prefix)\(daemon.short)-".utf8)
        var keys: Set<String> = []
        try directory.forEachEntry { name in
            if name.starts(with: start) {
                keys.insert(String(decoding: name.prefix(start.count + 16), as: UTF8.self))
            }
            return true
        }
        return keys
    }

    init(key: String, in directory: Directory) {
        part = FileName(own: key + ".part")
        note = FileName(own: key + ".note")
        old = FileName(own: key + ".old")
        self.directory = directory
    }

    func isPlaced() throws(SystemError) -> Bool {
        guard try directory.statusIfPresent(of: note) != nil else { return false }
        return try directory.statusIfPresent(of: part) == nil
    }

    /// The name that it was to get. Nil once it has been reported, and perhaps after a power cut.
    func notedName() throws(SystemError) -> FileName? {
        let file = try unlessMissing { () throws(SystemError) in
            try directory.file(note, flags: O_RDONLY | O_NONBLOCK)
        }
        return try file.map { file throws(SystemError) in try file.read(upTo: FileName.maxBytes, at: 0) }
            .flatMap { try? FileName($0) }
    }

    func noteReported() throws(SystemError) { try writeNote([]) }

    /// Gives the whole part its real name. With `overwriting`, it replaces a holder of its own kind.
    func place(as choice: inout NameChoice, isFolder: Bool, overwriting: Bool) throws(SystemError) {
        while true {
            let isTaken = try directory.skipTakenNames(&choice) {
                overwriting && (isFolder ? $0.isDirectory : $0.isRegular)
            }
            try writeNote(choice.name.bytes)
            try directory.sync()
            if isTaken { return try isFolder ? replaceFolder(choice.name) : replaceFile(choice.name) }
            if try directory.tryRenaming(part, into: directory, as: &choice) { return }
        }
    }

    /// Takes back a move that has not been placed. One that has is left to be finished.
    func abandon() throws(SystemError) {
        guard try directory.statusIfPresent(of: part) != nil else { return }
        if try directory.statusIfPresent(of: old) != nil, let name = try notedName(),
            try directory.statusIfPresent(of: name) == nil
        {
            try directory.rename(old, into: directory, as: name)
        }
        try directory.remove(note)
        try directory.sync()
        try directory.remove(part)
        try directory.remove(old)
    }

    /// Call once the daemon no longer has the file.
    func clearAway() throws(SystemError) {
        try abandon()
        try directory.remove(old)
        try directory.remove(note)
    }

    private func writeNote(_ bytes: [UInt8]) throws(SystemError) {
        try directory.file(note, flags: O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK, mode: 0o666).writeAll(
            bytes)
    }

    private func replaceFile(_ name: FileName) throws(SystemError) {
        try directory.replace(name, in: directory, with: part)
    }

    private func replaceFolder(_ name: FileName) throws(SystemError) {
        if try directory.exchange(part, name) {
            // Until this is done the move counts as not placed, and doing it again does no harm.
            return try directory.rename(part, into: directory, as: old)
        }
        try directory.rename(name, into: directory, as: old)
        try directory.rename(part, into: directory, as: name)
    }
}
