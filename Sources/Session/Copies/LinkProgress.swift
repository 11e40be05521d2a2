import Model

/// What a link's carrier knows of the fate of its bytes. The counts are since the link began.
package struct LinkProgress {
    /// Those that the peer's machine has acknowledged.
    package var arrivedBytes: Int64
    package var roundTrip: Duration
    package var sentPackets: Int
    package var lostPackets: Int

    package init(arrivedBytes: Int64, roundTrip: Duration, sentPackets: Int, lostPackets: Int) {
        self.arrivedBytes = arrivedBytes
        self.roundTrip = roundTrip
        self.sentPackets = sentPackets
        self.lostPackets = lostPackets
    }
}
