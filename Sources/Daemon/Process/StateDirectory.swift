import Linux
import Security
import Store

/// The folder that holds the identity and the database, locked against a second daemon.
struct StateDirectory {
    let paths: StatePaths
    let lock: StateLock

    init(path: String) throws(FatalError) {
        let lock: StateLock?
        do {
            try Files.makeDirectory(path, mode: 0o700)
            guard try Files.status(of: path)?.isDirectory == true else {
                throw FatalError("it is not a directory")
            }
            try Files.checkWritable(path)
            lock = try StateLock(directory: path)
        } catch {
            throw FatalError(
                "the state directory \(path) is not usable: \(error); mend that, or name another with --state-directory"
            )
        }
        guard let lock else {
            throw FatalError(
                "another peerd is already using the state directory \(path); stop it, or give this one its own "
                    + "with --state-directory")
        }
        paths = StatePaths(directory: path)
        self.lock = lock
    }

    /// Makes the key if there is none. One that cannot be read is never replaced.
    func loadIdentity(log: (String) -> Void) throws(FatalError) -> Identity {
        do {
            if try Files.status(of: paths.identity) != nil {
                return try load(pem: Files.read(paths.identity, limit: 64 << 10))
            }
            let identity = try Identity.generate()
            try Files.writeAtomically(identity.pem(), to: paths.identity)
            log("made a new identity in \(paths.identity)")
            return identity
        } catch {
            throw error as? FatalError
                ?? FatalError("\(error); check the file, its owner and the disk, or restore it from a backup")
        }
    }

    private func load(pem: [UInt8]) throws(FatalError) -> Identity {
        do {
            return try Identity(pem: pem)
        } catch {
            throw FatalError(
                "the identity key \(paths.identity) is damaged (\(error)), and has been left as it is. Restore it from "
                    + "a backup, or move it away to start with a new ID, which peers will have to trust anew")
        }
    }

    func explain(_ error: StoreError) -> FatalError {
        switch error.kind {
        case .damaged:
            FatalError(
                "the database \(paths.database) is damaged (\(error)), and has been left as it is. Restore it from a "
                    + "backup, or move it away to start with an empty inbox and no trusted peers; the ID stays"
            )
        case .tooNew:
            FatalError(
                "the database \(paths.database) is from a newer peerd (\(error)), and has been left as it is. "
                    + "Install that release again")
        case .noSpace:
            FatalError(
                "cannot open the database \(paths.database): the disk is full; make room and start again")
        case .other:
            FatalError(
                "cannot open the database \(paths.database): \(error); check the file, its owner and the disk"
            )
        }
    }
}
