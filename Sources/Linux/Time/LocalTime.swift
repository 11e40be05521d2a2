import Glibc
import Model

extension Timestamp {
    /// In this machine's time zone, to the second: `2026-12-25 11:00:00`.
    package var local: String {
        var seconds = time_t(clamping: unixMilliseconds / 1000)
        var parts = tm()
        localtime_r(&seconds, &parts)
        let text = Timestamp(unixMilliseconds: unixMilliseconds + Int64(parts.tm_gmtoff) * 1000).description
        return "\(text.prefix(10)) \(text.dropFirst(11).prefix(8))"
    }
}
