import Blocks
import Linux
import Model
import Values

/// One client's making of a share's next version. Its calls are carried out in order, on a thread of its own,
/// since the client's files may be on a disk that hangs.
package final class Publication {
    package let meter = WorkMeter()
    package var name: Label { share.name }

    private let share: Share
    private let jobs: JobLine
    private let draft = Confined<Draft>()
    private var hasEnded = false

    /// No other call may be made until `completion` has succeeded.
    init(of share: Share, checksAll: Bool, completion: @escaping (PeerError?) -> Void) {
        self.share = share
        jobs = JobLine(loop: share.around.runtime.loop)
        share.hasDraft = true
        share.review { [self] in
            let previous = share.ownRelease?.version
            share.jobs.run { [draft, meter, store = share.store, whole = share.believedIDs] in
                draft.set(
                    try Draft(in: store, after: previous, whole: whole, checksAll: checksAll, meter: meter))
            } completion: {
                completion($0.failure)
            }
        }
    }

    package var waitingCount: Int { jobs.waiting }

    /// `completion` gets the places of the files that must be `put`.
    package func add(_ entries: [ShareEntry], completion: @escaping (Result<[Int], PeerError>) -> Void) {
        jobs.run({ [draft] in try draft.use { try $0.add(entries) } }, completion: completion)
    }

    package func put(
        _ file: FileDescriptor, at place: Int, completion: @escaping (Result<Void, PeerError>) -> Void
    ) {
        jobs.run({ [draft] in try draft.use { try $0.put(file, at: place) } }, completion: completion)
    }

    /// `completion` gets the release, and whether it is new. A folder that is as in our release, where that
    /// is the newest, makes no other. It ends the publication.
    package func commit(
        completion: @escaping (Result<(release: ShareRelease, isNew: Bool), ShareFailure>) -> Void
    ) {
        hasEnded = true
        jobs.run { [draft] in
            try draft.use { try $0.commit() }
        } completion: { [self] result in
            switch result {
            case .success(let version): announce(version, completion: completion)
            case .failure(let error):
                close(leavingLitter: true)
                completion(.failure(.disk(error)))
            }
        }
    }

    package func cancel() {
        guard !hasEnded else { return }
        hasEnded = true
        meter.stop()
        // The store is swept only once no job can still write to it.
        jobs.run {
        } completion: { [self] _ in
            close(leavingLitter: true)
        }
    }

    private func announce(
        _ version: ShareVersion,
        completion: @escaping (Result<(release: ShareRelease, isNew: Bool), ShareFailure>) -> Void
    ) {
        let around = share.around
        share.noteWhole(version.id)
        if let newest = share.releases.first, newest.publisher == around.ownID(), newest.version == version {
            close(leavingLitter: false)
            return completion(.success((newest, false)))
        }
        around.catalogue.publish(version, as: name) { [self] result in
            close(leavingLitter: false)
            completion(
                result.mapError(ShareFailure.value).map {
                    (
                        ShareRelease(
                            publisher: around.ownID(), number: $0, version: version,
                            time: around.runtime.loop.date), true
                    )
                })
        }
    }

    private func close(leavingLitter: Bool) {
        share.hasDraft = false
        share.hasLitter = share.hasLitter || leavingLitter
        share.review()
    }
}
