import Blocks
import Compression
import Mesh
import Model
import Runtime
import Session

/// Tells one peer which blocks of one version we have, and gives it those that it asks for. It waits for a
/// version that we do not have yet.
final class Serving {
    /// Gathers the news of several blocks into one message.
    private static let newsDelay = Duration.milliseconds(30)
    private static let wordsPerMessage = 2048
    private static let bytesPerRead = 512 << 10

    let peer: Peer
    let channel: Channel
    let name: Label
    let id: [UInt8]

    private let loop: any EventLoop
    private let reads: JobLine
    private let findShare: () -> Share?
    private let claim: MemoryClaim
    private var wanted = Queue<Int>()
    private var untoldWords: Set<Int> = []
    /// What the peer has been told about, and whether as a whole.
    private var told: (local: LocalVersion, isWhole: Bool)?
    private var isReading = false
    private var governor = CompressionGovernor()
    private lazy var news = Timer(on: loop) { [weak self] in self?.advance() }

    init(
        _ channel: Channel, to peer: Peer, name: Label, id: [UInt8], loop: any EventLoop, reads: JobLine,
        findShare: @escaping () -> Share?
    ) {
        self.channel = channel
        self.peer = peer
        self.name = name
        self.id = id
        self.loop = loop
        self.reads = reads
        self.findShare = findShare
        claim = MemoryClaim(on: peer.memory)
        channel.isBulk = true
        channel.onChange = { [weak self] in self?.advance() }
    }

    /// With nil, anything about the version, or about what the peer may have, may have changed.
    func noteChange(inWords words: Set<Int>?) {
        guard let words else { return advance() }
        if told != nil { untoldWords.formUnion(words) }
        news.fire(noLaterThan: loop.now + Self.newsDelay)
    }

    private func advance() {
        guard channel.failure == nil else { return }
        if let reason = peer.may(.read(isForGuests: false), on: name.text).refusal {
            return channel.abort(reason)
        }
        // As with values, another's share is passed on only within a fleet or among the
        // holders of a mesh key.
        guard let share = findShare(), let local = share.versions[id],
            share.ownRelease?.version.id == id || peer.may(.passOnValues) == .allowed,
            told.map({ $0.local === local && (local.isWhole || !$0.isWhole) }) != false
        else {
            if told != nil { channel.abort(.cancelled) }
            return
        }
        do { try readWants(of: local) } catch { return channel.abort(.protocolError) }
        governor.note(hasRoom: channel.room > 0, now: loop.now)
        guard channel.room > 0 else { return }
        tell(of: local)
        guard !wanted.isEmpty, !isReading,
            claim.grow(to: 4 * Self.bytesPerRead, retry: { [weak self] in self?.advance() })
        else { return }
        give(from: share.store)
    }

    private func readWants(of local: LocalVersion) throws(ProtocolViolation) {
        while let message = try BlockMessage.take(from: channel) {
            guard case .want(let numbers) = message, wanted.count + numbers.count <= BlockMessage.maxWanted,
                numbers.allSatisfy(local.has)
            else {
                throw ProtocolViolation("it asks for too many blocks, or for some that it was not offered")
            }
            for number in numbers { wanted.append(number) }
        }
    }

    private func tell(of local: LocalVersion) {
        if told == nil { untoldWords = Set(local.present.usedWords) }
        if local.isWhole, told?.isWhole != true {
            BlockMessage.hasAll.write(to: channel.write)
            untoldWords = []
        }
        told = (local, local.isWhole)
        while !untoldWords.isEmpty, news.deadline == nil, channel.room > 0 {
            let words = untoldWords.sorted().prefix(Self.wordsPerMessage)
            untoldWords.subtract(words)
            BlockMessage.has(words.map { .init(index: $0, bits: local.present.word($0)) }).write(
                to: channel.write)
        }
    }

    private func give(from store: ShareStore) {
        isReading = true
        let isTried = governor.shouldTry
        reads.run { [id, numbers = Array(wanted.prefix(256)), limit = Self.bytesPerRead] in
            try store.serve(numbers, of: id, limit: limit, compressing: isTried)
        } completion: { [self] result in
            isReading = false
            claim.bytes = 0
            guard case .success((let blocks, let plainBytes)) = result else {
                return channel.abort(.storageFailed)
            }
            var bytes = 0
            for block in blocks {
                _ = wanted.popFirst()
                block.write(to: channel.write)
                if case .block(_, _, let sent) = block { bytes += sent.count }
            }
            governor.note(plainBytes: plainBytes, writtenAs: bytes, wasTried: isTried)
            advance()
        }
    }
}
