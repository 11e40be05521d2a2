import Mesh
import Model
import Runtime
import Session

/// One send of one file: finds the recipients, spools if it must, and gathers the outcomes.
package final class OutgoingFile {
    package struct Outcome {
        /// Nil if the recipient's name fitted no peer.
        package let peer: PeerLabel?
        package let name: String
        package var status: SendStatus
        package var failure: TransferFailure?
        package var savedAs: FileName?

        init(_ peer: Peer, _ status: SendStatus, failure: TransferFailure? = nil) {
            self.peer = peer.label
            name = peer.name?.text ?? ""
            self.status = status
            self.failure = failure
        }

        init(_ miss: Miss, _ status: SendStatus) {
            peer = miss.peer
            name = miss.name
            self.status = status
            failure = .unreached(miss.failure)
        }
    }

    package typealias Completion = (Result<[Outcome], TransferFailure>) -> Void

    package var isQueued = false
    package var ttl: Duration?
    /// As for `FileSender.open`.
    package var series: MessageID?
    /// An earlier send with this ID has failed, and may have arrived.
    package var isRetry = false
    package var onEvent: ((Transfer.Event, Transfer) -> Void)?

    private let sender: FileSender
    private let recipients: Recipients
    private let timeout: Duration
    private var offer: FileOffer
    private var source: (any ByteSource)?
    private var transfers: [Transfer] = []
    private var pending: Addressing.Pending?
    private var isCancelled = false
    private var completion: Completion?

    package init(
        _ offer: FileOffer, source: any ByteSource, to recipients: Recipients, timeout: Duration,
        by sender: FileSender
    ) {
        self.offer = offer
        self.source = source
        self.recipients = recipients
        self.timeout = timeout
        self.sender = sender
    }

    package func start(completion: @escaping Completion) {
        self.completion = completion
        guard let file = source as? FileSource else { return address() }
        file.examine { [self] result in
            guard !isCancelled else { return finish(.failure(.cancelled)) }
            guard case .success((let hasHoles, let unsized)) = result else {
                return finish(result.map { _ in [] })
            }
            offer.isSparse = offer.isSparse || hasHoles
            if let unsized {
                source = unsized
                offer.size = nil
                offer.token = sender.list.loop.randomNonce()
            }
            address()
        }
    }

    /// The completion is not called if a recipient has yet to be found.
    package func cancel() {
        isCancelled = true
        pending.take()?.cancel()
        (source as? PipeSource)?.cancel()
        for transfer in transfers { transfer.stop(.cancelled) }
    }

    private func address() {
        guard !isQueued else {
            sender.addressing.fanOut(to: recipients, need: .record, timeout: timeout) {
                Outcome($0, .notSent)
            } job: { peer, done in
                done(Outcome(peer, .queued))
            } completion: { [self] result in
                guard case .success(let outcomes) = result else {
                    return finish(result.mapError { .unreached($0) })
                }
                enqueue(outcomes)
            }
            return
        }
        if case .named(let names) = recipients.choice, names.count == 1 { return upload() }
        if source is FileSource { upload() } else { spool(then: upload) }
    }

    private func upload() {
        pending = sender.addressing.fanOut(
            to: recipients, need: .identity, timeout: timeout,
            missed: { [unstarted] in Outcome($0, unstarted) }, job: upload,
            completion: { [self] in finish($0.mapError { .unreached($0) }) })
    }

    /// The status for a recipient whose upload never starts. An earlier try may have reached it.
    private var unstarted: SendStatus { isRetry ? .unknown : .notSent }

    private func upload(to peer: Peer, done: @escaping (Outcome) -> Void) {
        guard !isCancelled, let source, source.canRewind else {
            return done(Outcome(peer, unstarted, failure: .cancelled))
        }
        let transfer = sender.list.add(sending: offer, to: peer)
        transfers.append(transfer)
        transfer.onEvent = onEvent
        transfer.mayHaveArrived = isRetry
        var outcome = Outcome(peer, .delivered)
        let upload = sender.uploads.start(transfer, source: source.rewound(), timeout: timeout) { failure in
            transfer.end(failure: failure)
            if failure != nil { outcome.status = transfer.mayHaveArrived ? .unknown : .notSent }
            outcome.failure = failure
            outcome.savedAs = transfer.savedAs
            done(outcome)
        }
        transfer.onStop = { [weak upload] in upload?.stop($0) }
    }

    private func spool(then next: @escaping () -> Void) {
        guard let source else { return }
        sender.spooler.copy(source, for: offer, in: series ?? offer.id, isKept: isQueued) { [self] in
            isCancelled
        } completion: { [self] result in
            guard case .success(let copy) = result else { return finish(result.map { _ in [] }) }
            self.source = copy
            offer.size = copy.status.size
            next()
        }
    }

    private func enqueue(_ outcomes: [Outcome]) {
        let peers = outcomes.filter { $0.status == .queued }.compactMap(\.peer?.id)
        guard !peers.isEmpty else { return finish(.success(outcomes)) }
        // This is asked before the copy is made, which may take long.
        if let failure = sender.queue.refusal(recipients: peers.count) { return finish(.failure(failure)) }
        spool { [self] in
            sender.queue.add(offer, for: peers, ttl: ttl) { [self] failure in
                if let failure, failure.name != .storageFailed { return finish(.failure(failure)) }
                var outcomes = outcomes
                for index in outcomes.indices where failure != nil && outcomes[index].status == .queued {
                    outcomes[index].status = .unknown
                    outcomes[index].failure = failure
                }
                finish(.success(outcomes))
            }
        }
    }

    private func finish(_ result: Result<[Outcome], TransferFailure>) {
        source = nil
        transfers = []
        pending = nil
        completion.take()?(result)
    }
}
