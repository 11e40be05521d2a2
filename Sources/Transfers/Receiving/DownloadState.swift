import Model
import Session

/// The steps of receiving one file. The bytes themselves stay with `Download`.
enum DownloadState: Equatable {
    enum Ending { case verified, mismatched, cutShort }

    enum Event {
        case checked(isRepeat: Bool)
        case opened(existingBytes: Int64)
        case summed(bytes: Int)
        /// `ending` is set once the channel holds all that it ever will.
        case arrived(bytes: Int, ending: Ending?)
        case written(upTo: Int64)
        case unpacked
        case sealed
        case committed(TransferFailure?)
        /// One of our own steps has failed.
        case failed(TransferFailure)
        /// A user, the daemon's end or the peer wants it stopped.
        case stopped(TransferFailure)
    }

    enum Action {
        case openPartial
        case askForBytes(from: Int64)
        /// Read this much of what an earlier attempt left, for the checksum.
        case sum(Range<Int64>)
        case readChannel
        case write(Range<Int64>)
        case unpack(size: Int64)
        case seal(size: Int64)
        case commit
        case discardPartial(keepingBytes: Bool)
        case finish(TransferFailure?)
    }

    /// It may be a repeat, and its partial file may still be another transfer's.
    case checking
    case opening
    case summing(position: Int64, end: Int64)
    case receiving(received: Int64, written: Int64, isWriting: Bool)
    /// It is verified, and is being unpacked and synced. It no longer needs the sender, but can be stopped.
    case sealing(size: Int64)
    /// It is with `Arrivals`, and can no longer be stopped.
    case committing
    case finished

    private static let sumBytes: Int64 = 1 << 20
    /// After these, the sender may go on from what has arrived.
    private static let interruptions: [PeerError.Name] = [.peerUnreachable, .timeout, .stopping]

    mutating func handle(_ event: Event, of offer: FileOffer) -> [Action] {
        switch (self, event) {
        case (.checking, .checked(let isRepeat)):
            self = .opening
            // If we have it already, only our receipt was lost.
            return isRepeat ? finish(nil, offer) : [.openPartial]
        case (.opening, .opened(let existing)):
            return [.askForBytes(from: existing), sum(from: 0, to: existing)]
        case (.summing, .summed(0)): return finish(.partialShrank, offer)
        case (.summing(let position, let end), .summed(let count)):
            return [sum(from: position + Int64(count), to: end)]
        case (.receiving(let before, let written, let isWriting), .arrived(let count, let ending)):
            let received = before + Int64(count)
            guard received <= offer.size ?? .max else { return finish(.tooLong, offer) }
            self = .receiving(received: received, written: written, isWriting: received > written)
            if isWriting { return [] }
            return received > written ? [.write(written..<received)] : end(ending, size: received, offer)
        case (.receiving(let received, _, _), .written(let end)):
            self = .receiving(received: received, written: end, isWriting: false)
            return [.readChannel]
        case (.sealing(let size), .unpacked): return [.seal(size: size)]
        case (.sealing, .sealed):
            self = .committing
            return [.commit]
        case (.committing, .committed(let failure)): return finish(failure, offer)

        case (.finished, _), (.committing, .stopped), (.sealing, .stopped(.theirs(.peerUnreachable, _))):
            return []
        case (_, .failed(let failure)), (_, .stopped(let failure)): return finish(failure, offer)
        default: return []
        }
    }

    private mutating func sum(from position: Int64, to end: Int64) -> Action {
        guard position < end else {
            self = .receiving(received: end, written: end, isWriting: false)
            return .readChannel
        }
        self = .summing(position: position, end: end)
        return .sum(position..<min(end, position + Self.sumBytes))
    }

    private mutating func end(_ ending: Ending?, size: Int64, _ offer: FileOffer) -> [Action] {
        switch ending {
        case nil: return []
        case .cutShort: return finish(.cutShort, offer)
        case .verified where size == offer.size ?? size:
            self = .sealing(size: size)
            return [offer.isFolder ? .unpack(size: size) : .seal(size: size)]
        case .verified, .mismatched: return finish(.checksumMismatch, offer)
        }
    }

    private mutating func finish(_ failure: TransferFailure?, _ offer: FileOffer) -> [Action] {
        let ownsPartial = self != .checking && self != .committing
        self = .finished
        // What has no size cannot be recognised when it is sent again.
        let isResumable = offer.size != nil && failure.map { Self.interruptions.contains($0.name) } == true
        return (ownsPartial ? [.discardPartial(keepingBytes: isResumable)] : []) + [.finish(failure)]
    }
}
