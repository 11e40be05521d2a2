import Blocks
import Links
import Mesh
import Model
import Runtime
import Session
import Values

package final class ShareService: Service {
    package static let maxShares = 256

    package let channelKinds = [Channel.Kind.blocks]
    /// Called when a share's releases have changed, or else its mirrors' reports.
    package var onChange: ((_ name: Label, _ isRelease: Bool) -> Void)?
    package var catalogue: Catalogue { around.catalogue }

    private let around: Surroundings
    private let directory: String
    private let reads: JobLine
    private var shares: [Label: Share] = [:]
    private var servings: [Serving] = []

    package init(mesh: Mesh, values: ValueService, stateDirectory: String) {
        let runtime = mesh.localPeer.runtime
        around = Surroundings(runtime: runtime, roster: mesh.roster, catalogue: Catalogue(values: values)) {
            [localPeer = mesh.localPeer] in localPeer.id
        }
        directory = stateDirectory + "/shares"
        reads = JobLine(loop: runtime.loop)
        do {
            for found in try ShareStore.findAll(in: directory) { add(found.name, found: found).review() }
        } catch {
            runtime.log(
                .error,
                "cannot read the shares in \(directory), so they will be fetched or read again: \(error)")
        }
        values.onOwnKey = { [weak self] key in
            guard let self, let (name, isRelease) = Catalogue.name(of: key) else { return }
            if isRelease { shares[name]?.review() }
            onChange?(name, isRelease)
        }
    }

    package var count: Int { shares.count }

    package func name(of machine: PeerID) -> String { catalogue.values.name(of: machine) }
    package func machines(fitting query: String) -> [PeerID] { catalogue.values.writers(fitting: query) }

    /// The caller must commit or cancel it.
    package func publish(_ name: Label, checksAll: Bool, completion: @escaping (PeerError?) -> Void)
        throws(ShareFailure) -> Publication
    {
        let share = try share(name)
        guard !share.hasDraft else { throw .beingPublished(name) }
        return Publication(of: share, checksAll: checksAll, completion: completion)
    }

    /// The caller must close it. `completion` is called once the newest version is whole here,
    /// however long that takes.
    package func read(
        _ name: Label, from publisher: PeerID?,
        completion: @escaping (Result<ShareRelease, PeerError>) -> Void
    )
        throws(ShareFailure) -> Reading
    {
        Reading(of: try share(name), from: publisher, completion: completion)
    }

    /// Withdraws our release and our mirror's report, and frees what no client is using.
    package func remove(_ name: Label, completion: @escaping (ShareFailure?) -> Void) {
        catalogue.releases(of: name) { [self] result in
            if let error = result.failure { return completion(.value(.store(error))) }
            let isOurs = (try? result.get())?.contains { $0.publisher == around.ownID() } == true
            guard isOurs || shares[name] != nil else { return completion(.notHere(name)) }
            let finish = { [self] (failure: ValueFailure?) in
                if let failure { return completion(.value(failure)) }
                shares[name]?.dropSpares()
                catalogue.report(nil, of: name, by: around.ownID()) { completion($0.map(ShareFailure.value)) }
            }
            if isOurs { catalogue.publish(nil, as: name) { finish($0.failure) } } else { finish(nil) }
        }
    }

    package func accept(_ channel: Channel, from peer: Peer) {
        guard let (name, id) = try? BlockMessage.subject(ofHeader: channel.header) else {
            return channel.abort(.protocolError)
        }
        servings.removeAll { $0.channel.failure != nil }
        guard servings.count(where: { $0.peer === peer }) < Self.maxShares else {
            return channel.abort(.busy)
        }
        if let reason = peer.attempt(.read(isForGuests: false), on: name.text).refusal {
            return channel.abort(reason)
        }
        let serving = Serving(channel, to: peer, name: name, id: id, loop: around.runtime.loop, reads: reads)
        {
            [weak self] in self?.shares[name]
        }
        servings.append(serving)
        serving.noteChange(inWords: nil)
    }

    package func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .sessionEnded, .removed: servings.removeAll { $0.peer === peer }
        case .trustChanged:
            for serving in servings where serving.peer === peer { serving.noteChange(inWords: nil) }
        case .changed:
            for share in shares.values { for fetch in share.fetches.values { fetch.review(peer) } }
        default: break
        }
    }

    package func handle(_ event: LifecycleEvent) {
        if case .stopping = event { for share in shares.values { share.stop() } }
    }

    private func share(_ name: Label) throws(ShareFailure) -> Share {
        if let share = shares[name] { return share }
        guard shares.count < Self.maxShares else { throw .tooMany(limit: Self.maxShares) }
        return add(name, found: nil)
    }

    private func add(_ name: Label, found: ShareStore.Found?) -> Share {
        let share = Share(name, found: found, directory: directory, around: around)
        share.onEmpty = { [weak self, weak share] in
            if self?.shares[name] === share { self?.shares[name] = nil }
        }
        share.onBlocks = { [weak self] id, words in
            for serving in self?.servings ?? [] where serving.id == id && serving.name == name {
                serving.noteChange(inWords: words)
            }
        }
        shares[name] = share
        return share
    }
}
