import Glibc
import Model

/// Names as disks really take them. FAT, exFAT, NTFS and SMB refuse some characters, and ignore case.
extension Directory {
    /// Moves `choice` on to the first name that is free here. It returns true if it stops early, at the very
    /// name that is wanted, whose holder `isReplaceable`.
    @discardableResult
    package func skipTakenNames(
        _ choice: inout NameChoice, isReplaceable: (FileStatus) -> Bool = { _ in false }
    )
        throws(SystemError) -> Bool
    {
        while true {
            do {
                guard let holder = try statusIfPresent(of: choice.name) else { return false }
                if choice.name == choice.wanted, isReplaceable(holder), try isListed(as: choice.name) {
                    return true
                }
                choice.skipTaken()
            } catch {
                guard try refusesName(error), choice.skipRefused() else { throw error }
            }
        }
    }

    /// Never overwrites. It moves `choice` on if the name is taken or refused, and then returns false.
    package func tryRenaming(_ name: FileName, into target: Directory, as choice: inout NameChoice)
        throws(SystemError) -> Bool
    {
        do {
            try rename(name, into: target, as: choice.name)
            return true
        } catch {
            if error.code == EEXIST {
                choice.skipTaken()
                return false
            }
            guard try target.refusesName(error), try statusIfPresent(of: name) != nil, choice.skipRefused()
            else { throw error }
            return false
        }
    }

    /// Why the new entry `name` could not be made, to follow its path in a sentence. Nil unless the name
    /// itself is the cause. `folder` is this directory's path as the reader knows it, with its final slash.
    package func problem(withNew name: FileName, in folder: [UInt8], after error: SystemError)
        throws(SystemError) -> String?
    {
        let path = FilePath(folder + name.bytes).quoted
        guard error.code == EEXIST else {
            return try refusesName(error) ? "the disk does not allow the name \(path)" : nil
        }
        guard let other = try spelling(of: name) else {
            return "the disk takes \(path) for another name in it"
        }
        guard other != name.bytes else { return "\(path) is in it twice" }
        return "the disk takes \(FilePath(folder + other).quoted) and \(path) for one name"
    }

    /// The name under which the entry that answers to `name` is listed.
    package func spelling(of name: FileName) throws(SystemError) -> [UInt8]? {
        let folded = String(decoding: name.bytes, as: UTF8.self).lowercased()
        var found: [UInt8]?
        try forEachEntry { bytes in
            if bytes == name.bytes {
                found = bytes
                return false
            }
            if found == nil, String(decoding: bytes, as: UTF8.self).lowercased() == folded { found = bytes }
            return true
        }
        return found
    }

    /// Whether the entry that answers to `name` has that very spelling. Few disks ignore case, and only on
    /// those is the directory read.
    private func isListed(as name: FileName) throws(SystemError) -> Bool {
        let text = String(decoding: name.bytes, as: UTF8.self)
        let other = text == text.lowercased() ? text.uppercased() : text.lowercased()
        guard other != text, let variant = try? FileName(Array(other.utf8)),
            try statusIfPresent(of: variant) != nil
        else { return true }
        return try spelling(of: name) == name.bytes
    }

    private func refusesName(_ error: SystemError) throws(SystemError) -> Bool {
        // exfat-fuse says ENOENT, which otherwise means that this directory has been deleted.
        guard error.code == ENOENT else { return [EINVAL, EILSEQ, ENAMETOOLONG].contains(error.code) }
        return try descriptor.status().linkCount > 0
    }
}
