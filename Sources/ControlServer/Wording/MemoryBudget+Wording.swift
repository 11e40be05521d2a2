import Model

extension MemoryBudget {
    /// `loss` says what was given up for lack of memory.
    func shortage(_ loss: String) -> PeerError {
        PeerError(
            .busy,
            "\(loss), because the daemon is short of memory; try again, or raise MemoryLimit= from \(ByteCount.spoken(limit))"
        )
    }
}
