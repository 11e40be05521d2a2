import Model
import Session
import Testing

@testable import Transfers

struct DownloadStateTests {
    private static func offer(size: Int64?) -> FileOffer {
        var offer = FileOffer(
            id: MessageID(run: Nonce(1), counter: 1), name: FileName(own: "a"), token: Nonce(1))
        offer.size = size
        return offer
    }

    /// The actions of the last event, by their descriptions.
    private func actions(from start: DownloadState, size: Int64? = 10, _ events: DownloadState.Event...)
        -> [String]
    {
        var state = start
        return events.map { state.handle($0, of: Self.offer(size: size)) }.last?.map(Self.describe) ?? []
    }

    private static func describe(_ action: DownloadState.Action) -> String {
        switch action {
        case .finish(let failure): failure?.name.text ?? "done"
        case .discardPartial(let keepingBytes): keepingBytes ? "keep" : "discard"
        case .write(let range): "write \(range)"
        case .sum(let range): "sum \(range)"
        case .askForBytes(let offset): "ask \(offset)"
        case .seal: "seal"
        default: "\(action)"
        }
    }

    private let receiving = DownloadState.receiving(received: 0, written: 0, isWriting: false)

    @Test func whatAnEarlierAttemptLeftIsSummedAndNotAskedForAgain() {
        #expect(actions(from: .opening, .opened(existingBytes: 4)) == ["ask 4", "sum 0..<4"])
        #expect(
            actions(
                from: .opening, .opened(existingBytes: 4), .summed(bytes: 4), .arrived(bytes: 6, ending: nil))
                == ["write 4..<10"])
        #expect(
            actions(from: .opening, .opened(existingBytes: 4), .summed(bytes: 0)) == [
                "discard", "checksum_mismatch",
            ])
    }

    @Test func nothingIsSealedUntilAllIsWritten() {
        let all = DownloadState.Event.arrived(bytes: 10, ending: .verified)
        let again = DownloadState.Event.arrived(bytes: 0, ending: .verified)
        #expect(actions(from: receiving, all) == ["write 0..<10"])
        #expect(actions(from: receiving, all, again) == [])
        #expect(actions(from: receiving, all, .written(upTo: 10), again) == ["seal"])
    }

    @Test func aFileOfAnotherSizeThanItsOfferIsRefused() {
        #expect(actions(from: receiving, .arrived(bytes: 11, ending: nil)) == ["discard", "protocol_error"])
        #expect(
            actions(from: receiving, .arrived(bytes: 0, ending: .verified)) == [
                "discard", "checksum_mismatch",
            ])
    }

    @Test func onlyAnInterruptedFileOfKnownSizeIsKept() {
        let cut = DownloadState.Event.stopped(.theirs(.peerUnreachable))
        #expect(actions(from: receiving, cut) == ["keep", "peer_unreachable"])
        #expect(actions(from: receiving, size: nil, cut) == ["discard", "peer_unreachable"])
        #expect(actions(from: receiving, .stopped(.cancelled)) == ["discard", "cancelled"])
        #expect(actions(from: .checking, .stopped(.cancelled)) == ["cancelled"])
    }

    @Test func aWholeFileOutlivesItsSenderAndACommitCannotBeStopped() {
        #expect(actions(from: .sealing(size: 10), .stopped(.theirs(.peerUnreachable)), .sealed) == ["commit"])
        #expect(actions(from: .sealing(size: 10), .stopped(.cancelled), .sealed) == [])
        #expect(actions(from: .committing, .stopped(.cancelled), .committed(nil)) == ["done"])
    }
}
