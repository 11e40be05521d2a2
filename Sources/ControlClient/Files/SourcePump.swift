import Linux
import Model

/// Feeds a socket that the daemon reads, and never blocks on it.
package final class SourcePump {
    enum Origin {
        case archive(FolderArchive)
        case input(FileDescriptor)
    }

    package enum State { case running, complete, readerGone }

    private static let readBytes = 256 << 10

    private let origin: Origin
    private let socket: FileDescriptor
    private var unsent: ArraySlice<UInt8> = []

    init(from origin: Origin, to socket: FileDescriptor) { (self.origin, self.socket) = (origin, socket) }

    package var interest: Poll.Interest {
        if case .input(let input) = origin, unsent.isEmpty { .readable(input) } else { .writable(socket) }
    }

    /// Call when `interest` is met. Letting go of the pump ends what the daemon reads.
    package func advance() throws(PeerError) -> State {
        if unsent.isEmpty {
            guard let piece = try read() else { return .running }
            guard !piece.isEmpty else {
                socket.shutDownWriting()
                return .complete
            }
            unsent = piece[...]
        }
        guard let count = try? socket.send(unsent) else { return .readerGone }
        unsent = unsent.dropFirst(count)
        return .running
    }

    private func read() throws(PeerError) -> [UInt8]? {
        switch origin {
        case .archive(let archive): return try archive.next()
        case .input(let input):
            do { return try input.read(upTo: Self.readBytes) } catch {
                throw PeerError(.systemError, "cannot read the input: \(error.cause)")
            }
        }
    }
}
