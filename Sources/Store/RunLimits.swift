/// Together these let a recipient know every repeat of a queued message. It knows one only while it remembers
/// the message's run, and a batch of the sender's queue may be sent again whole.
package struct RunLimits: Sendable {
    /// What is remembered must cover one batch, which from the first release can be 8,192 messages,
    /// each of another run. A batch must fit the 256 runs that the first release remembers, some of
    /// which are not the outbox's.
    package static let standard = RunLimits(rememberedPerSender: 16_384, perBatch: 64)

    /// The runs that have gone unused for longest are forgotten, a quarter of these at a time. Each
    /// takes about 50 bytes.
    let rememberedPerSender: Int
    let perBatch: Int

    package init(rememberedPerSender: Int, perBatch: Int) {
        self.rememberedPerSender = rememberedPerSender
        self.perBatch = perBatch
    }
}
