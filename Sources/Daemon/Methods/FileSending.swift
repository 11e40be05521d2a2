import ControlProtocol
import Model
import Session

/// One `file.send`: finds the recipients, spools if it must, and gathers the outcomes.
final class FileSending {
    var ttl: Duration?
    weak var observer: ControlConnection?
    /// An earlier send with this ID has failed, and may have arrived.
    var isRetry = false

    private let services: Services
    private let isQueued: Bool
    private let timeout: Duration
    private var offer: FileOffer
    private var source: (any ByteSource)?
    private var stops: [(PeerError.Name) -> Void] = []
    private var pending: Addressing.Pending?
    private var isCancelled = false

    init(_ offer: FileOffer, source: any ByteSource, isQueued: Bool, timeout: Duration, services: Services) {
        (self.offer, self.source, self.isQueued, self.timeout, self.services) = (
            offer, source, isQueued, timeout, services
        )
    }

    func cancel() {
        isCancelled = true
        pending.take()?.cancel()
        (source as? PipeSource)?.cancel()
        for stop in stops { stop(.cancelled) }
    }

    func run(to recipients: Recipients, completion: @escaping (Result<[SendOutcome], PeerError>) -> Void) {
        let finish = { [self] (result: Result<[SendOutcome], PeerError>) in
            (source, stops, pending) = (nil, [], nil)
            completion(result)
        }
        guard let file = source as? FileSource else { return address(recipients, finish: finish) }
        file.examine { [self] result in
            guard !isCancelled else { return finish(.failure(.transferCancelled)) }
            guard case .success(let (hasHoles, unsized)) = result else {
                return finish(result.map { _ in [] })
            }
            offer.isSparse = offer.isSparse || hasHoles
            if let unsized {
                source = unsized
                offer.size = nil
                offer.token = .random()
            }
            address(recipients, finish: finish)
        }
    }

    private func address(
        _ recipients: Recipients, finish: @escaping (Result<[SendOutcome], PeerError>) -> Void
    ) {
        let direct = { [self] in
            pending = services.addressing.fanOut(
                to: recipients, need: .identity, timeout: timeout, missed: SendOutcome.init(missed:),
                job: send,
                completion: finish)
        }
        guard !isQueued else {
            services.addressing.fanOut(
                to: recipients, need: .record, timeout: timeout, missed: SendOutcome.init(missed:),
                job: { peer, done in done(SendOutcome(for: peer, status: .queued)) },
                completion: { [self] result in
                    guard case .success(let outcomes) = result else { return finish(result) }
                    enqueue(outcomes, completion: finish)
                })
            return
        }
        if case .named(let names) = recipients.choice, names.count == 1 { return direct() }
        guard !(source is FileSource) else { return direct() }
        spool { error in if let error { finish(.failure(error)) } else { direct() } }
    }

    private func spool(completion: @escaping (PeerError?) -> Void) {
        guard let source else { return }
        let isCancelled = { [self] in self.isCancelled }
        services.spooler.copy(source, for: offer, isKept: isQueued, isCancelled: isCancelled) {
            [self] result in
            if case .success(let (copy, size)) = result { (self.source, offer.size) = (copy, size) }
            completion(result.failure)
        }
    }

    private func enqueue(
        _ outcomes: [SendOutcome], completion: @escaping (Result<[SendOutcome], PeerError>) -> Void
    ) {
        let peers = outcomes.filter { $0.status == .queued }.compactMap(\.peer)
        guard !peers.isEmpty else { return completion(.success(outcomes)) }
        // Before the copy is made, which may take long.
        if let error = services.fileQueue.refusal(recipients: peers.count) {
            return completion(.failure(error))
        }
        spool { [self] error in
            if let error { return completion(.failure(error)) }
            services.fileQueue.add(offer, for: peers, ttl: ttl) { error in
                guard let error else { return completion(.success(outcomes)) }
                guard error.name == .storageFailed else { return completion(.failure(error)) }
                completion(
                    .success(
                        outcomes.map {
                            $0.status == .queued
                                ? SendOutcome(peer: $0.peer, name: $0.name, status: .unknown, error: error)
                                : $0
                        }))
            }
        }
    }

    private func send(to peer: Peer, done: @escaping (SendOutcome) -> Void) {
        let name = peer.name?.text ?? ""
        guard !isCancelled, let source = source?.rewound() else {
            return done(SendOutcome(for: peer, status: .notSent, error: .transferCancelled))
        }
        let (transfer, transfers) = (
            Transfer(id: offer.id.description, peer: peer, offer: offer, isSending: true), services.transfers
        )
        transfer.observer = observer
        transfer.mayHaveArrived = isRetry
        transfers.add(transfer)
        let upload = services.uploads.start(transfer, source: source, timeout: timeout) { error in
            transfers.end(transfer, error: error)
            let status: SendOutcome.Status =
                error == nil ? .delivered : transfer.mayHaveArrived ? .unknown : .notSent
            var outcome = SendOutcome(peer: peer.id, name: name, status: status, error: error)
            outcome.savedAs = transfer.savedAs?.bytes
            done(outcome)
        }
        transfer.stop = { [weak upload] in upload?.stop($0) }
        stops.append { [weak upload] in upload?.stop($0) }
    }
}
