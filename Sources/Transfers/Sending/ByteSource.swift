/// A file's content, read piece by piece. It takes one read at a time, and never answers before it has returned.
package protocol ByteSource: AnyObject {
    /// Whether its bytes can still be had from their start.
    var canRewind: Bool { get }
    /// Gives no bytes at the end.
    func read(completion: @escaping (Result<[UInt8], TransferFailure>) -> Void)
    /// Gives the same bytes from their start. Call it only if `canRewind`.
    func rewound() -> any ByteSource
}
