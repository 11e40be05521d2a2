import Glibc
import Linux
import Model

extension PeerError {
    /// What a user is told of a failure on the disk.
    package init(disk error: any Error) {
        if let known = error as? PeerError {
            self = known
        } else if (error as? SystemError)?.code == EFBIG {
            // As FAT32 says past 4 GiB. Making room would not help.
            self.init(.tooLarge, "\(error)")
        } else {
            let isFull = (error as? SystemError).map { [ENOSPC, EDQUOT].contains($0.code) } == true
            self.init(isFull ? .noSpace : .storageFailed, "\(error)")
        }
    }
}
