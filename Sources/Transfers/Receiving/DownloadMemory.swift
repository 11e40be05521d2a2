import Model
import Session

/// The memory that one peer's downloads share, for what is on its way and what waits for the disk.
final class DownloadMemory {
    private static let maxBytes = 8 << 20
    private static let largestWindow = 2 << 20
    private static let firstWindow = 256 << 10

    let account: MemoryAccount
    var downloads = 0

    init(in budget: MemoryBudget) { account = MemoryAccount(in: budget) }

    /// For a download that has had so many bytes. It grows with them, since credit cannot be taken back from
    /// a sender that stays quiet.
    func window(after bytes: Int64) -> Int {
        let earned = Int(min(Int64(Self.firstWindow) + 4 * bytes, Int64(Self.largestWindow)))
        let wish = min(earned, Self.maxBytes / max(1, downloads))
        return account.admits(wish, .optional) ? max(wish, Channel.initialCredit) : Channel.initialCredit
    }
}
