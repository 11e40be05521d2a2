/// A file's content, read piece by piece. It takes one read at a time, and never answers
/// before it has returned.
package protocol ByteSource: AnyObject {
    /// Whether its bytes can still be had from their start.
    var canRewind: Bool { get }
    /// Gives no bytes at the end.
    func read(upTo limit: Int, completion: @escaping (Result<[UInt8], TransferFailure>) -> Void)
    /// Gives the same bytes from their start. Call it only if `canRewind`.
    func rewound() -> any ByteSource
}

/// How much to read at once for each of so many transfers, so that together they hold little.
func pieceBytes(sharedBy count: Int) -> Int { min(256 << 10, max(16 << 10, (2 << 20) / max(1, count))) }
