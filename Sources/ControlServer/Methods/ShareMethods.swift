import ControlProtocol
import Mesh
import Model
import Runtime
import Shares

/// The methods that list shares, wait for mirrors and withdraw a share, and the events that tell of changes.
package final class ShareMethods: MethodGroup {
    /// A page ends with the share that takes it past so many rows, or once so many names have been looked at.
    private static let rowsPerPage = 1000
    /// The reports of many mirrors come together.
    private static let reportDelay = Duration.milliseconds(20)

    package let context: MethodContext
    private let shares: ShareService
    private let folders: ShareFolderMethods
    /// For each `share.wait`, its share, and what looks at the reports again.
    private var waits: [ObjectIdentifier: (name: Label, timer: Timer)] = [:]

    package init(_ shares: ShareService, _ context: MethodContext) {
        self.shares = shares
        self.context = context
        folders = ShareFolderMethods(shares, context)
        shares.onChange = { [weak self] in self?.follow($0, isRelease: $1) }
    }

    package func register(with router: Router) {
        folders.register(with: router)
        router.on(Methods.shareList, list)
        router.on(Methods.shareWait, wait)
        router.on(Methods.shareRemove) { [shares] parameters, call in
            let name = try Label(share: parameters.name)
            try call.user.require(.set, on: name.text)
            shares.remove(name) { if let failure = $0 { call.fail(failure) } else { call.reply() } }
        }
    }

    package func measure(in metrics: inout Metrics) {
        metrics.add("shares", "Shares that are stored or wanted here", shares.count)
    }

    private func follow(_ name: Label, isRelease: Bool) {
        context.events.publish(
            Event(isRelease ? .shareChanged : .shareMirrored, ShareNameParameters { $0.name = name.text }) {
                $0.may(.read, on: name.text)
            })
        for wait in waits.values where wait.name == name {
            wait.timer.fire(noLaterThan: runtime.now + Self.reportDelay)
        }
    }

    private func list(_ parameters: ShareListParameters, _ call: Call<SharesReply>) throws {
        call.holdConnection()
        guard let name = try parameters.name.map(Label.init(share:)) else {
            return fill(SharesReply { $0.next = parameters.after }, room: Self.rowsPerPage, for: call)
        }
        try call.user.require(.read, on: name.text)
        describe(name, for: call) { summaries in call.reply { $0.shares = summaries } }
    }

    private func fill(_ page: SharesReply, room: Int, for call: Call<SharesReply>) {
        shares.catalogue.nextName(after: page.next) { [self] result in
            guard let found = call.value(of: result), call.connection != nil else { return }
            guard let text = found else { return call.reply(SharesReply { $0.shares = page.shares }) }
            var page = page
            page.hasMore = true
            page.next = text
            // A page may end only with a name that the user may see.
            guard let name = try? Label(text), call.user.may(.read, on: text) else {
                return fill(page, room: room, for: call)
            }
            describe(name, for: call) { [self] summaries in
                page.shares += summaries
                let left = room - summaries.reduce(1) { $0 + 1 + ($1.mirrors?.count ?? 0) }
                if left > 0 { fill(page, room: left, for: call) } else { call.reply(page) }
            }
        }
    }

    private func describe(_ name: Label, for call: AnyCall, completion: @escaping ([ShareSummary]) -> Void) {
        shares.catalogue.releases(of: name) { [self] result in
            guard let releases = call.value(of: result) else { return }
            shares.catalogue.reports(of: name) { [self] result in
                guard let reports = call.value(of: result) else { return }
                let byPublisher = Dictionary(grouping: reports, by: \.publisher)
                completion(
                    releases.map { release in
                        var summary = shares.summary(of: release, named: name)
                        summary.mirrors = byPublisher[release.publisher, default: []].map {
                            describe($0, of: release)
                        }
                        .sortedByNumberedName { ($0.name, $0.id) }
                        return summary
                    })
            }
        }
    }

    private func describe(_ report: MirrorReport, of release: ShareRelease) -> MirrorSummary {
        MirrorSummary {
            $0.id = report.machine
            $0.name = shares.name(of: report.machine)
            $0.version = report.number
            $0.isCurrent = report.shows(release)
            $0.state =
                report.machine == mesh.localPeer.id
                ? .connected : roster.peers[report.machine]?.state ?? .disconnected
            $0.time = report.time
        }
    }

    private func wait(_ parameters: ShareWaitParameters, _ call: Call<NoMembers>) throws {
        let name = try Label(share: parameters.name)
        try call.require(.set, on: name.text)
        let recipients = try Recipients(parameters.recipients)
        let deadline = parameters.timeout.map { runtime.now + $0 }
        let pending = mesh.addressing.fanOut(
            to: recipients, need: .record, timeout: parameters.timeout ?? Limits.sendTimeout,
            missed: { Result<PeerLabel, Miss>.failure($0) },
            job: { peer, done in done(.success(peer.label)) },
            completion: { [self] result in
                guard let outcomes = call.value(of: result) else { return }
                if let miss = outcomes.compactMap(\.failure).first { return call.fail(miss) }
                wait(for: outcomes.compactMap { try? $0.get() }, toMirror: name, until: deadline, call)
            })
        call.atEnd(pending.cancel)
    }

    private func wait(
        for peers: [PeerLabel], toMirror name: Label, until deadline: Instant?, _ call: Call<NoMembers>
    ) {
        var lacking = peers
        var versions: [PeerID: Int64] = [:]
        let timer = Timer(on: runtime.loop) { [self] in
            describe(name, for: call) { [self] summaries in
                guard let own = summaries.first(where: { $0.from == mesh.localPeer.id }) else {
                    return call.fail(
                        PeerError(.notFound, "this machine does not publish a share \(name.text.quoted)"))
                }
                let current = Set(own.mirrors?.filter(\.isCurrent).map(\.id) ?? [])
                for mirror in own.mirrors ?? [] { versions[mirror.id] = mirror.version }
                lacking.removeAll { current.contains($0.id) }
                if lacking.isEmpty { call.reply() }
            }
        }
        let key = ObjectIdentifier(timer)
        waits[key] = (name, timer)
        timer.fire(at: runtime.now)
        call.atEnd { [weak self] in self?.waits.removeValue(forKey: key)?.timer.fire(at: nil) }
        call.expire(at: deadline, on: runtime.loop) { [self] in
            let away = lacking.map(\.id).filter {
                $0 != mesh.localPeer.id && roster.peers[$0]?.isConnected != true
            }
            return .notMirrored(name, by: lacking, away: Set(away), versions: versions)
        }
    }
}

extension ShareService {
    func summary(of release: ShareRelease, named name: Label) -> ShareSummary {
        ShareSummary {
            $0.name = name.text
            $0.from = release.publisher
            $0.peerName = self.name(of: release.publisher)
            $0.version = release.number
            $0.digest = Base32.encode(release.version.id)
            $0.files = release.version.files
            $0.size = release.version.bytes
            $0.time = release.time
        }
    }
}

extension Label {
    /// Rules match a share's name as they do a topic.
    init(share text: String) throws(PeerError) {
        try self.init(text)
        _ = try Topic(key: text)
    }
}
