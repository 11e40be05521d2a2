import Foundation
internal import PeerClient

struct FrameReader {
    let stream: PeerStream
    private var buffer = Data()

    init(_ stream: PeerStream) { self.stream = stream }

    /// Nil at the stream's end.
    mutating func next() async throws -> Frame? {
        while true {
            if let frame = try Frame.take(from: &buffer) { return frame }
            guard let more = try await Self.read(stream) else { return nil }
            buffer = buffer.isEmpty ? more : Data(buffer) + more
        }
    }

    mutating func expect(_ kind: Frame.Kind) async throws -> Frame {
        guard let frame = try await next(), frame.kind == kind else { throw Link.violation }
        return frame
    }

    /// Swift 6.3's optimiser crashes if the stream's typed error is converted inside `next`.
    @inline(never)
    private static func read(_ stream: PeerStream) async throws -> Data? { try await stream.read() }
}
