import Disk
import Model
import Runtime

/// The listings of the receive directory whose next page has not been asked for. Each holds a folder open,
/// which keeps its drive from being unmounted, so they are few and do not last.
final class PausedListings {
    private struct Entry {
        let token: String
        let user: UInt32
        let expiry: Instant
        let listing: ReceiveDirectory.Listing
    }

    private static let maxCount = 128
    private static let lifetime = Duration.seconds(60)

    private let loop: any EventLoop
    private let workers: ReceiveWorkers
    /// Oldest first.
    private var entries: [Entry] = []
    private lazy var timer = Timer(on: loop) { [weak self] in self?.expire() }

    init(loop: any EventLoop, workers: ReceiveWorkers) {
        self.loop = loop
        self.workers = workers
    }

    /// Returns its token. If there are too many, the oldest of the user who has the most is dropped.
    func keep(_ listing: ReceiveDirectory.Listing, for user: UInt32) -> String {
        let token = loop.randomNonce().description
        entries.append(Entry(token: token, user: user, expiry: loop.now + Self.lifetime, listing: listing))
        if entries.count > Self.maxCount {
            let counts = entries.map { entry in entries.count { $0.user == entry.user } }
            drop(at: counts.max().flatMap(counts.firstIndex) ?? 0)
        }
        timer.fire(at: entries.first?.expiry)
        return token
    }

    /// A token serves once.
    func take(_ token: String, of user: UInt32) throws(PeerError) -> ReceiveDirectory.Listing {
        guard let index = entries.firstIndex(where: { $0.token == token && $0.user == user }) else {
            throw .invalid(
                "\"after\" is not the \"next\" of a recent page, or has been used; list from the start")
        }
        return entries.remove(at: index).listing
    }

    private func expire() {
        while let oldest = entries.first, oldest.expiry <= loop.now { drop(at: 0) }
        timer.fire(at: entries.first?.expiry)
    }

    private func drop(at index: Int) {
        let listing = entries.remove(at: index).listing
        workers.listing.run { listing.close() }
    }
}
