import ControlProtocol
import Model

extension TransferSummary {
    var isIncoming: Bool { direction == .receive }
    var peerLabel: String { peer.label(name: peerName) }

    var file: Pending.File {
        Pending.File {
            $0.name = name
            $0.isFolder = isFolder
            $0.size = size
        }
    }

    /// `42%`, or what has moved if the size is not known.
    var progressText: String {
        guard let size else { return Double(done).asSize }
        guard size > 0 else { return state == .finished ? "100%" : "0%" }
        return "\(Int(min(1, Double(done) / Double(size)) * 100))%"
    }

    /// For a line about the event of this type.
    func cells(for type: EventType?) -> [Cell] {
        let subject = "\(file.title) \(isIncoming ? "from" : "to") \(peerLabel)"
        if let error { return [Cell(subject), Cell("failed:", .yellow), Cell(error.message)] }
        switch type {
        case .transferOffered where isIncoming:
            return [Cell("\(peerLabel) offers \(file.title):", .bold), Cell("run `peerctl accept \(id)`")]
        case .transferOffered: return [Cell(subject), Cell("waits to be accepted")]
        case .transferStarted: return [Cell(subject), Cell("started")]
        case .transferFinished: return [Cell(subject), Cell(state.rawValue, .green)]
        default: return [Cell(subject), Cell(progressText)]
        }
    }
}
