import Model

/// Says when a sender should compress: while its link is slower than the compressor, and its data gives way.
///
/// The link's speed is the bytes that were written for each second that the sender had to wait. A sender that
/// the compressor holds up never waits, and so stops compressing, however slow its processor is.
package struct CompressionGovernor {
    /// Above this, in bytes a second, even a fast processor gains nothing.
    private static let fastLink = 150e6
    /// The link is judged anew after so many bytes.
    private static let sampleBytes = 4 << 20
    private static let longestSkip = 8 << 20

    private var isLinkSlow = true
    private var writtenBytes = 0
    private var waited = Duration.zero
    private var waitingSince: Instant?
    /// After data that did not give way, this much is sent untried. It doubles each time.
    private var skip = 0
    private var skipLeft = 0

    package init() {}

    package var shouldTry: Bool { isLinkSlow && skipLeft <= 0 }

    /// Call whenever the sender finds whether its channel has room.
    package mutating func note(hasRoom: Bool, now: Instant) {
        if !hasRoom {
            waitingSince = waitingSince ?? now
        } else if let since = waitingSince.take() {
            waited += now - since
            if waited.inSeconds * Self.fastLink > Double(Self.sampleBytes) { isLinkSlow = true }
        }
    }

    /// `plainBytes` have been written as `bytes`.
    package mutating func note(plainBytes: Int, writtenAs bytes: Int, wasTried: Bool) {
        if !wasTried {
            skipLeft = max(0, skipLeft - plainBytes)
        } else {
            skip = bytes < plainBytes ? 0 : min(max(2 * skip, plainBytes), Self.longestSkip)
            skipLeft = skip
        }
        writtenBytes += bytes
        guard writtenBytes >= Self.sampleBytes else { return }
        isLinkSlow = waited.inSeconds * Self.fastLink > Double(writtenBytes)
        writtenBytes = 0
        waited = .zero
    }
}
