import Mesh
import Model
import Runtime
import Session
import Store

/// What each peer has said that it listens to. The cursors of trusted peers are remembered, also
/// across our restarts.
final class PeerFilters {
    private final class Copy {
        let claim: MemoryClaim
        var receiver: TableReceiver?
        var filters: Set<AnnouncedFilter> = []
        var isComplete = false
        /// It has told more than we keep, so what it takes back is no longer followed.
        var hasOverflowed = false

        init(of peer: Peer) { claim = MemoryClaim(on: peer.memory) }
    }

    private static let filterBytes = 512
    private static let retryDelay = Duration.seconds(5)

    var onChange: (() -> Void)?

    private let loop: any EventLoop
    private let storage: Storage
    private var copies: [PeerID: Copy] = [:]
    private var cursors: [PeerID: Set<TopicFilter>]
    private var indexes: [PeerID: Listening] = [:]
    private var unsaved: Set<PeerID> = []
    private var isSaving = false
    private lazy var retry = Timer(on: loop) { [weak self] in self?.save() }

    init(loop: any EventLoop, storage: Storage) throws(StoreError) {
        self.loop = loop
        self.storage = storage
        cursors = try storage.load { store throws(StoreError) in try store.cursorFilters.all() }
    }

    /// Those that listen to anything.
    var peers: Set<PeerID> {
        Set(cursors.keys).union(copies.lazy.filter { !$0.value.filters.isEmpty }.map(\.key))
    }

    func listening(of id: PeerID) -> Listening {
        if let index = indexes[id] { return index }
        let remembered = cursors[id, default: []].map { AnnouncedFilter($0, isCursor: true) }
        let index = Listening((copies[id]?.filters ?? []).union(remembered))
        indexes[id] = index
        return index
    }

    func accept(_ channel: Channel, from peer: Peer) {
        let copy = Copy(of: peer)
        copy.receiver = TableReceiver(channel, from: peer, replacing: copies[peer.id]?.receiver) {
            [weak self, weak copy] updates in
            if let copy { self?.apply(updates, to: copy, of: peer) }
        }
        guard copy.receiver != nil else { return }
        copies[peer.id] = copy
        noteChange(of: peer.id)
    }

    func handle(_ event: PeerEvent, of peer: Peer) {
        switch event {
        case .sessionEnded, .removed:
            if copies.removeValue(forKey: peer.id) != nil { noteChange(of: peer.id) }
        case .trustChanged:
            // Under its new quota it may be able to tell them all.
            if copies[peer.id]?.hasOverflowed == true { copies[peer.id]?.receiver?.close() }
            rememberCursors(of: peer)
        default: break
        }
    }

    func forget(_ id: PeerID) { remember([], of: id) }

    private func apply(_ updates: [TableUpdate], to copy: Copy, of peer: Peer) {
        for update in updates {
            switch update {
            case .set(let key, _): copy.filters.insert(AnnouncedFilter(key: key))
            case .remove(let key) where !copy.hasOverflowed:
                // Several that cannot be read stand as one, which therefore stays.
                if case let filter = AnnouncedFilter(key: key), filter.key == key {
                    copy.filters.remove(filter)
                }
            case .remove: break
            case .complete: copy.isComplete = true
            }
        }
        copy.hasOverflowed = copy.hasOverflowed || copy.filters.count > peer.quota.filters
        if copy.hasOverflowed { copy.filters = copy.filters.widened }
        copy.claim.bytes = copy.filters.count * Self.filterBytes
        rememberCursors(of: peer)
        noteChange(of: peer.id)
    }

    private func rememberCursors(of peer: Peer) {
        guard peer.may(.read(isForGuests: false)) == .allowed else { return forget(peer.id) }
        guard let copy = copies[peer.id], copy.isComplete else { return }
        remember(Set(copy.filters.filter(\.isCursor).map(\.filter)), of: peer.id)
    }

    private func remember(_ filters: Set<TopicFilter>, of id: PeerID) {
        guard filters != cursors[id, default: []] else { return }
        cursors[id] = filters.isEmpty ? nil : filters
        unsaved.insert(id)
        noteChange(of: id)
        save()
    }

    private func noteChange(of id: PeerID) {
        indexes[id] = nil
        onChange?()
    }

    private func save() {
        guard !isSaving, !unsaved.isEmpty else { return }
        let changed = Dictionary(uniqueKeysWithValues: unsaved.map { ($0, cursors[$0, default: []]) })
        unsaved = []
        isSaving = true
        storage.write { store throws(StoreError) in
            try store.cursorFilters.save(changed)
        } completion: { [self] result in
            isSaving = false
            guard result.failure != nil else { return save() }
            unsaved.formUnion(changed.keys)
            retry.fire(noLaterThan: loop.now + Self.retryDelay)
        }
    }
}
