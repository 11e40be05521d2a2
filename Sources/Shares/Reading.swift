import Blocks
import Linux
import Model
import Values

/// One client's copying of a share. It has the newest version fetched, and then keeps that
/// one until it is closed.
package final class Reading {
    /// How the fetch stands.
    package struct Progress {
        package let doneBytes: Int64
        package let totalBytes: Int64
        /// It changes whenever the fetch gets further, and is nil while only our own disk is at work.
        package let mark: Int64?
        package let sources: Int
        package let lastBadSource: PeerLabel?
    }

    package let meter = WorkMeter()
    package var name: Label { share.name }

    private let share: Share
    private let jobs: JobLine
    private let checkout = Confined<Checkout>()
    private var want: Share.Want?
    private var held: (release: ShareRelease, local: LocalVersion)?
    private var hasCheckout = false

    init(
        of share: Share, from publisher: PeerID?,
        completion: @escaping (Result<ShareRelease, PeerError>) -> Void
    ) {
        self.share = share
        jobs = JobLine(loop: share.around.runtime.loop)
        let want = Share.Want(publisher: publisher) { [weak self] result in
            self?.want = nil
            if let self, case .success(let release) = result, let local = share.versions[release.version.id] {
                local.pins += 1
                held = (release, local)
            }
            completion(result)
        }
        self.want = want
        share.add(want)
    }

    /// Nil while no version is known.
    package var release: ShareRelease? { held?.release ?? want?.release }
    package var isOpen: Bool { held != nil }
    package var waitingCount: Int { jobs.waiting }

    package var progress: Progress? {
        (want?.release).flatMap { share.fetches[$0.version.id] }.map {
            Progress(
                doneBytes: $0.storedBytes, totalBytes: $0.wantedBytes, mark: $0.progressMark,
                sources: $0.sourceCount, lastBadSource: $0.lastBadSource)
        }
    }

    package func nextPage(completion: @escaping (Result<[Checkout.Item], PeerError>) -> Void) {
        let version = hasCheckout ? nil : held?.release.version
        hasCheckout = true
        run(
            { [checkout, meter, store = share.store] in
                if let version { checkout.set(try Checkout(of: version, in: store, meter: meter)) }
                return try checkout.use { try $0.nextPage() }
            }, completion: completion)
    }

    package func write(
        _ place: Int, to file: FileDescriptor, completion: @escaping (Result<Void, PeerError>) -> Void
    ) {
        run({ [checkout] in try checkout.use { try $0.write(place, to: file) } }, completion: completion)
    }

    /// Tells other machines that this one's mirror has the version.
    package func confirm(completion: @escaping (ValueFailure?) -> Void) {
        share.around.catalogue.report(
            held?.release, of: name, by: share.around.ownID(), completion: completion)
    }

    package func close() {
        meter.stop()
        held.take()?.local.pins -= 1
        if let want = want.take() { share.remove(want) } else { share.settle() }
    }

    private func run<Value: Sendable>(
        _ job: @escaping @Sendable () throws -> Value,
        completion: @escaping (Result<Value, PeerError>) -> Void
    ) {
        jobs.run(job) { [self] result in
            if result.failure?.name == .checksumMismatch, let local = held?.local, local.isWhole {
                share.noteDamage(in: local)
            }
            completion(result)
        }
    }
}
