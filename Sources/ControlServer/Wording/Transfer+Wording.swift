import ControlProtocol
import Mesh
import Model
import Transfers

extension TransferFailure: Explainable {
    var explained: PeerError { explained(with: nil, isSending: true) }

    func explained(with label: PeerLabel?, isSending: Bool, topic: Topic = .none) -> PeerError {
        if isSending, case .theirs(.notAllowed, _) = self {
            return .notAllowed(.file, on: topic.text, by: label?.description ?? "the peer")
        }
        if case .unreached(let failure) = self { return failure.explained }
        return PeerError(name, cause(label: label, isSending: isSending))
    }

    private func cause(label: PeerLabel?, isSending: Bool) -> String {
        let peer = label?.description ?? "the peer"
        switch self {
        case .unreached(let failure): return failure.explained.message
        case .disk(let error): return error.message
        case .store(let error): return error.explained.message
        case .undecided(let failure): return failure.cause(label: label, isSending: isSending)
        case .stopped(let reason) where isSending:
            return reason == .stopping ? "the daemon stopped" : "the transfer was cancelled"
        case .theirs(let reason, let cause) where isSending:
            return Self.refusal(reason, cause: cause, by: peer)
        case .stopped(let reason), .theirs(let reason, _):
            return reason == .peerUnreachable
                ? "the session with \(peer) ended" : "the transfer was stopped (\(reason.text))"
        case .timedOut(let obstacle):
            let stalled =
                "it is reached again and again, but the file gets no further; see `peerctl doctor` on both machines"
            return "timed out sending to \(peer): \(label.flatMap { obstacle?.text(for: $0) } ?? stalled)"
        case .expired: return "its time to live ran out"
        case .interrupted: return "the transfer to \(peer) was interrupted; send it again to go on"
        case .sourceChanged: return "the source changed while it was being sent; send it again"
        case .sourceEndedEarly: return "the source ended before its stated size"
        case .sourceFailed(let error): return "the source failed: \(error)"
        case .queueFull(let limit, let count):
            return "the queue takes \(limit) files and has \(count); see `peerctl transfers`"
        case .inboxFull: return "the inbox is full"
        case .arrivalsHeldUp: return detail
        case .partialShrank: return "the partial file has shrunk"
        case .tooLong: return "the file is longer than it was said to be"
        case .cutShort: return "the file is cut short"
        case .checksumMismatch: return "what arrived differs from the source"
        }
    }

    private static func refusal(_ reason: PeerError.Name, cause: String, by peer: String) -> String {
        switch reason {
        case .declined: "\(peer) declined the file"
        case .timeout: "nobody on \(peer) accepted the offer in time"
        case .cancelled: "the transfer was cancelled on \(peer)"
        case .notTrusted: "\(peer) has stopped trusting us"
        case .noSpace: "the disk of \(peer) has no room for it; make room there"
        case .tooLarge: "the disk of \(peer) takes no file of that size"
        case .peerFull: "the inbox of \(peer) is full; see `peerctl doctor` there"
        case .invalidArchive where cause.isEmpty:
            "\(peer) refused the folder's archive, which may hold only plain files and folders inside it"
        case .invalidArchive: "\(peer) did not take the folder, and says: \(cause)"
        case .checksumMismatch: "the copy on \(peer) differed from the source twice; check both disks"
        case .storageFailed where cause.isEmpty: "\(peer) could not write the file; see its log"
        case .storageFailed: "\(peer) could not write the file, and says: \(cause)"
        default: "\(peer) did not take the file (\(reason.text))"
        }
    }
}

/// A transfer as users are shown it.
extension Transfer {
    var title: String { "\(offer.name) \(isSending ? "to" : "from") \(peer.label)" }

    func explain(_ failure: TransferFailure) -> PeerError {
        failure.explained(with: peer.label, isSending: isSending, topic: offer.topic)
    }

    var summary: TransferSummary {
        TransferSummary {
            $0.id = id
            $0.direction = isSending ? .send : .receive
            $0.peer = peer.id
            $0.peerName = peer.name?.text ?? ""
            $0.trusted = peer.standing == .trusted
            $0.isFolder = offer.isFolder
            $0.size = offer.size
            $0.done = doneBytes
            $0.topic = offer.topic.text
            $0.state = state
            $0.name = offer.name.bytes
            $0.path = path
            $0.savedAs = savedAs?.bytes
            $0.mayHaveArrived = state == .failed && mayHaveArrived
            $0.offer = offerID
            $0.error = failure.map(explain)
        }
    }

    var pending: Pending {
        Pending {
            $0.id = id
            $0.kind = .file
            $0.from = peer.id
            $0.name = peer.name?.text ?? ""
            $0.file = Pending.File {
                $0.size = offer.size
                $0.isFolder = offer.isFolder
                $0.name = offer.name.bytes
            }
        }
    }
}

extension SendOutcome {
    init(_ outcome: OutgoingFile.Outcome, topic: Topic) {
        self.init()
        peer = outcome.peer?.id
        name = outcome.name
        status = outcome.status
        error = outcome.failure?.explained(with: outcome.peer, isSending: true, topic: topic)
        savedAs = outcome.savedAs?.bytes
    }
}
