import CSQLite
import Glibc
import Linux

package struct StoreError: Error, Sendable, CustomStringConvertible {
    package enum Kind: Sendable { case damaged, tooNew, noSpace, other }

    /// `SQLITE_IOERR_WRITE`, which Swift does not import.
    private static let ioErrorInWrite = SQLITE_IOERR | 3 << 8

    package let kind: Kind
    package let description: String
    /// The disk refused a write, as opposed to a sync or anything else.
    private(set) var isFailedWrite = false

    package init(_ kind: Kind, _ description: String) { (self.kind, self.description) = (kind, description) }

    init(_ error: SystemError) {
        self.init([ENOSPC, EDQUOT].contains(error.code) ? .noSpace : .other, "\(error)")
    }

    /// The last error of a connection.
    init(from connection: OpaquePointer?) {
        let cause = sqlite3_system_errno(connection)
        description = String(cString: sqlite3_errmsg(connection))
        switch sqlite3_errcode(connection) {
        case SQLITE_CORRUPT, SQLITE_NOTADB: kind = .damaged
        case SQLITE_FULL: kind = .noSpace
        case SQLITE_IOERR, SQLITE_CANTOPEN:
            kind = [ENOSPC, EDQUOT, EFBIG].contains(cause) ? .noSpace : .other
        default: kind = .other
        }
        isFailedWrite = [SQLITE_FULL, Self.ioErrorInWrite].contains(sqlite3_extended_errcode(connection))
    }
}
