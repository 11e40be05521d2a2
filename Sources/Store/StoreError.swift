import CSQLite
import Glibc

package struct StoreError: Error, Sendable, CustomStringConvertible {
    package enum Kind: Sendable { case damaged, tooNew, noSpace, other }

    package let kind: Kind
    package let description: String

    init(_ kind: Kind, _ description: String) { (self.kind, self.description) = (kind, description) }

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
    }
}
