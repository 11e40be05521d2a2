import Blocks
import Mesh
import Model
import Runtime

/// What the parts of the service have in common.
struct Surroundings {
    let runtime: Runtime
    let roster: Roster
    let catalogue: Catalogue
    let ownID: () -> PeerID
}

/// One name: the versions of it that this machine has, fetches and frees.
final class Share {
    /// A client that waits for the newest version, of one publisher or of any.
    final class Want {
        let publisher: PeerID?
        let completion: (Result<ShareRelease, PeerError>) -> Void
        fileprivate(set) var release: ShareRelease?

        init(publisher: PeerID?, completion: @escaping (Result<ShareRelease, PeerError>) -> Void) {
            self.publisher = publisher
            self.completion = completion
        }
    }

    let name: Label
    let store: ShareStore
    let around: Surroundings
    /// Planning, storing and freeing go in one line, so that none pulls files from under another.
    let jobs: JobLine
    /// Called with the words of a version's blocks that have changed, or with nil if
    /// anything about it may have.
    var onBlocks: ((_ id: [UInt8], _ words: Set<Int>?) -> Void)?
    /// Called when it holds nothing, and nobody wants anything of it.
    var onEmpty: (() -> Void)?
    var hasDraft = false
    /// There may be contents that no version lists.
    var hasLitter = false
    private(set) var versions: [[UInt8]: LocalVersion] = [:]
    private(set) var fetches: [[UInt8]: Fetch] = [:]
    private(set) var releases: [ShareRelease] = []

    private var wants: [Want] = []
    /// The versions that are kept only so that the next one can be made from them.
    private var spares: Set<[UInt8]> = []
    /// Damage has been found, so the contents of whole versions are checked before they are used again.
    private var isSuspect = false
    private var isReviewing = false
    private var isReviewStale = false
    private var afterReview: [() -> Void] = []

    init(_ name: Label, found: ShareStore.Found?, directory: String, around: Surroundings) {
        self.name = name
        self.around = around
        store = ShareStore(name, in: directory)
        jobs = JobLine(loop: around.runtime.loop)
        if let found { hasLitter = found.hasLitter || (found.whole.isEmpty && found.partial.isEmpty) }
        for version in found?.whole ?? [] {
            versions[version.id] = LocalVersion(id: version.id, isWhole: true)
        }
        for id in found?.partial ?? [] { versions[id] = LocalVersion(id: id, isWhole: false) }
        spares = Set(versions.keys)
    }

    var ownRelease: ShareRelease? { releases.first { $0.publisher == around.ownID() } }
    var allIDs: [[UInt8]] { versions.keys.sorted { $0.lexicographicallyPrecedes($1) } }
    var believedIDs: [[UInt8]] { isSuspect ? [] : allIDs.filter { versions[$0]?.isWhole == true } }

    func add(_ want: Want) {
        wants.append(want)
        review()
    }

    func remove(_ want: Want) {
        wants.removeAll { $0 === want }
        settle()
    }

    /// Frees what is kept only in case it is wanted again.
    func dropSpares() {
        spares = []
        for id in releases.map(\.version.id)
        where id != ownRelease?.version.id && versions[id]?.pins == 0 && fetches[id] == nil {
            versions[id] = nil
            hasLitter = true
        }
        review()
    }

    /// Call when the releases may have changed. `completion` is called once they have been read again.
    func review(then completion: (() -> Void)? = nil) {
        if let completion { afterReview.append(completion) }
        guard !isReviewing else {
            isReviewStale = true
            return
        }
        isReviewing = true
        isReviewStale = false
        around.catalogue.releases(of: name) { [self] result in
            isReviewing = false
            guard !isReviewStale else { return review() }
            let waiting = afterReview
            afterReview = []
            switch result {
            case .success(let found):
                let oldOwn = ownRelease?.version.id
                releases = found
                if found.isEmpty { spares = [] }
                if let own = ownRelease?.version.id, own != oldOwn { onBlocks?(own, nil) }
                for completion in waiting { completion() }
                settle()
            case .failure(let error):
                fail(wants, with: PeerError(error.name, "the database failed: \(error)"))
                for completion in waiting { completion() }
            }
        }
    }

    /// The version is whole on the disk.
    @discardableResult
    func noteWhole(_ id: [UInt8]) -> LocalVersion {
        let local = versions[id] ?? LocalVersion(id: id, isWhole: true)
        local.isWhole = true
        versions[id] = local
        spares = [id]
        isSuspect = false
        onBlocks?(id, nil)
        return local
    }

    /// The next want of the version checks all that the store has of it, and fetches the rest.
    func noteDamage(in local: LocalVersion) {
        around.runtime.log(
            .warning, "the stored copy of the share \(name.text.quoted) is damaged, and will be fetched again"
        )
        local.isWhole = false
        isSuspect = true
        spares.insert(local.id)
        onBlocks?(local.id, nil)
        jobs.run { [store, id = local.id] in try store.markDamaged(id) }
    }

    func stop() { for fetch in fetches.values { fetch.cancel() } }

    /// Acts on the releases, the wants and the pins as they stand.
    func settle() {
        guard !isReviewing else { return }
        var served: [(Want, ShareRelease)] = []
        for want in wants {
            want.release = releases.first { want.publisher ?? $0.publisher == $0.publisher }
            guard let release = want.release else { continue }
            if versions[release.version.id]?.isWhole == true {
                served.append((want, release))
            } else if fetches[release.version.id] == nil {
                startFetching(release)
            }
        }
        wants.removeAll { want in served.contains { $0.0 === want } }
        for (id, fetch) in fetches where !wants.contains(where: { $0.release?.version.id == id }) {
            fetch.cancel()
            abandon(id)
        }
        // Each is pinned meanwhile, since a completion may come back here.
        let pinned = served.compactMap { versions[$0.1.version.id] }
        for local in pinned { local.pins += 1 }
        for (want, release) in served { want.completion(.success(release)) }
        for local in pinned { local.pins -= 1 }
        sweep()
    }

    private func startFetching(_ release: ShareRelease) {
        let id = release.version.id
        let local = versions[id] ?? LocalVersion(id: id, isWhole: false)
        versions[id] = local
        fetches[id] = Fetch(release, into: local, of: self) { [weak self] failure in
            guard let self else { return }
            if let failure {
                abandon(id)
                fail(wants.filter { $0.release?.version.id == id }, with: failure)
            } else {
                fetches[id] = nil
                noteWhole(id)
            }
            settle()
        }
    }

    private func abandon(_ id: [UInt8]) {
        fetches[id] = nil
        spares = releases.isEmpty ? [] : spares.filter { versions[$0]?.isWhole == true }.union([id])
    }

    private func fail(_ failed: [Want], with failure: PeerError) {
        wants.removeAll { want in failed.contains { $0 === want } }
        for want in failed { want.completion(.failure(failure)) }
    }

    private func sweep() {
        guard !hasDraft, !isReviewing else { return }
        let released = Set(releases.map(\.version.id))
        let unwanted = versions.values.filter {
            $0.pins == 0 && fetches[$0.id] == nil && !spares.contains($0.id) && !released.contains($0.id)
        }
        for local in unwanted {
            versions[local.id] = nil
            onBlocks?(local.id, nil)
        }
        guard hasLitter || !unwanted.isEmpty else {
            if versions.isEmpty, wants.isEmpty, jobs.waiting == 0 { onEmpty?() }
            return
        }
        hasLitter = false
        if releases.isEmpty { around.catalogue.report(nil, of: name, by: around.ownID()) { _ in } }
        jobs.run { [store, kept = allIDs] in
            try store.sweep(keeping: kept)
        } completion: { [self] result in
            guard let failure = result.failure else { return sweep() }
            hasLitter = true
            around.runtime.log(
                .warning, "cannot free old blocks of the share \(name.text.quoted): \(failure.message)")
        }
    }
}
