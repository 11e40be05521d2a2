import Model

/// A file's content, read piece by piece. One read at a time; it never answers before it has returned.
protocol ByteSource: AnyObject {
    /// Empty at the end.
    func read(completion: @escaping (Result<[UInt8], PeerError>) -> Void)
    /// The same bytes from their start, if they can still be had.
    func rewound() -> (any ByteSource)?
}
