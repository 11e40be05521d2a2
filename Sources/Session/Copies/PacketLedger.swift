import Model

/// Numbers the copy packets of one link and echoes the peer's, which shows their round trip and their loss.
struct PacketLedger {
    private static let remembered = 256

    private var lastNumber: UInt16 = 0
    /// Of the last packets, ending with `lastNumber`.
    private var sendTimes = Queue<Instant>()
    private var ourEcho = CopyPacket.Echo()
    private var newestHeardAt = Instant.zero
    private var theirEcho = CopyPacket.Echo()

    mutating func stamp(_ packet: inout CopyPacket, now: Instant) {
        lastNumber &+= 1
        if sendTimes.count == Self.remembered { _ = sendTimes.popFirst() }
        sendTimes.append(now)
        packet.number = lastNumber
        packet.echo = ourEcho
        packet.echo.delay = UInt16(
            clamping: (now - newestHeardAt).inMicroseconds / CopyPacket.Echo.tick.inMicroseconds)
    }

    /// Nil unless the packet tells of one of ours that no earlier one did.
    mutating func heard(_ packet: CopyPacket, now: Instant) -> (sent: Int, lost: Int, roundTrip: Duration?)? {
        ourEcho.count &+= 1
        if ourEcho.number.precedes(packet.number) {
            ourEcho.number = packet.number
            newestHeardAt = now
        }
        let echo = packet.echo
        let age = Int(lastNumber &- echo.number)
        guard echo.number != theirEcho.number, age < Int(lastNumber &- theirEcho.number) else { return nil }
        defer { theirEcho = echo }
        let sent = Int(echo.number &- theirEcho.number)
        let lost = max(0, sent - Int(echo.count &- theirEcho.count))
        guard age < sendTimes.count, echo.delay < .max else { return (sent, lost, nil) }
        let elapsed = now - sendTimes[sendTimes.count - 1 - age]
        return (sent, lost, max(.zero, elapsed - CopyPacket.Echo.tick * Int(echo.delay)))
    }
}
