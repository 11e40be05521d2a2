import ControlProtocol
import Mesh
import Model
import Transfers

/// The methods that follow and stop transfers, and their events. It brings the other
/// methods for files with it.
package final class TransferMethods: MethodGroup {
    private static let rememberedTransfers = 100

    package let context: MethodContext
    private let transfers: TransferService
    private var ended = Queue<TransferSummary>()

    package init(_ transfers: TransferService, _ context: MethodContext) {
        self.transfers = transfers
        self.context = context
        transfers.list.onEvent = { [weak self] in self?.announce($0, of: $1) }
    }

    package func register(with router: Router) {
        router.on(Methods.transferList) { [self] _, call in
            let all = ended + transfers.list.active.map(\.summary)
            call.reply {
                $0.transfers = all.filter {
                    call.user.sees(transferOn: $0.topic, isSending: $0.direction == .send)
                }
            }
        }
        router.on(Methods.transferCancel, cancel)
        FileSendMethods(transfers.sender, context).register(with: router)
        ReceivedFileMethods(transfers.received, context).register(with: router)
    }

    package var snapshot: [Event] {
        transfers.list.offers.map { offer in
            Event(.transferOffered, about: offer.peer.subject, offer.summary) { $0.sees(offer) }
        }
    }

    package var pendingItems: [PendingItem] {
        transfers.list.offers.map { offer in
            PendingItem(id: offer.id, topic: offer.offer.topic, describe: { offer.pending }) { isAccepted in
                if isAccepted { offer.accept() } else { offer.stop(.declined) }
                return offer.pending
            }
        }
    }

    package func describe(in status: inout DaemonStatus) { status.outbox.files = transfers.queue.count }

    package func check(completion: @escaping () -> Void) {
        transfers.received.checkDrive(completion: completion)
    }

    package func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void) {
        transfers.queue.drop(for: peer) { completion($0.map { count in { $0.droppedFiles = count } }) }
    }

    private func announce(_ event: Transfer.Event, of transfer: Transfer) {
        let peer = transfer.peer
        switch event {
        case .offered where !transfer.isSending:
            peer.log(.info, "\(peer.label) offers the file \(transfer.offer.name); see `peerctl pending`")
        case .heldUp(let failure):
            peer.log(
                .warning, "the queued file \(transfer.offer.name) is held up: \(transfer.explain(failure))")
        case .ended:
            let summary = transfer.summary
            peer.log(
                .info,
                "the transfer of \(transfer.title) \(summary.error.map { "failed: \($0)" } ?? "is complete")")
            ended.append(summary)
            if ended.count > Self.rememberedTransfers { _ = ended.popFirst() }
        default: break
        }
        if let type = event.type {
            context.events.publish(Event(type, about: peer.subject, transfer.summary) { $0.sees(transfer) })
        }
    }

    private func cancel(_ parameters: Identified, _ call: Call<Identified>) throws {
        let chosen = transfers.list.active(withID: parameters.id).filter(call.user.sees)
        guard !chosen.isEmpty else {
            throw PeerError(
                .notFound,
                "no transfer with the ID \(parameters.id.quoted) is under way; see `peerctl transfers`")
        }
        var tooLate: PeerError?
        for transfer in chosen {
            guard !transfer.isPastStopping else {
                tooLate = PeerError(
                    .tooLate, "it is too late to stop \(transfer.title): all of it has been sent")
                continue
            }
            transfer.stop(.cancelled)
            guard transfer.mayHaveArrived else { continue }
            tooLate = PeerError(
                .tooLate, "\(transfer.title) is not sent again, but it may have arrived already")
        }
        transfers.queue.saveRemovals { error in
            let unsaved = error.map {
                PeerError(
                    $0.name, "it is stopped, but would be sent after a restart: \($0.explained.message)")
            }
            if let error = unsaved ?? tooLate { call.fail(error) } else { call.reply(parameters) }
        }
    }
}

extension Transfer.Event {
    var type: EventType? {
        switch self {
        case .offered: .transferOffered
        case .started: .transferStarted
        case .progressed: .transferProgress
        case .ended: .transferFinished
        case .heldUp: nil
        }
    }
}
