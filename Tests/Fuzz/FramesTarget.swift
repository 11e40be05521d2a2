import Model

@testable import Session

/// The same bytes as a link's frames, a datagram, a file's offer, and the header of a request or a lane.
enum FramesTarget: FuzzTarget {
    static let name = "frames"
    static var words: [[UInt8]] { (String.awkward + ["=", "*", "/", ".."]).map(\.bytes) }

    static func seeds() throws -> [[UInt8]] {
        let frames = try WireSample.frames().map(\.encoded)
        let message = WireSample.record(1, topic: try Topic("t"), key: "k").message
        return frames + frames.map { [$0[0]] + $0.dropFirst(Frame.headerBytes) } + [
            Array(frames.joined()), Datagram.message(message).encoded, try WireSample.offer().header,
            Exchange.header(topic: message.topic, bodyBytes: 300),
            Datagram.copies(WireSample.packet([.data(2, [1]), .end(2)])).encoded,
            Lane(number: 3, run: Nonce(1)).header,
        ]
    }

    static func run(_ input: [UInt8]) throws {
        let whole = decode(input, pieces: max(1, input.count))
        check(decode(input, pieces: 1 + Int(input.last ?? 0)) == whole, "how bytes arrive does not matter")
        // Without its length, so that a payload can grow.
        var reader = ByteReader(input.dropFirst())
        let lone = input.first.flatMap { try? Frame(type: $0, reader: &reader) }
        for case .success(let frame) in whole + (lone.map { [.success($0)] } ?? []) {
            check(decode(frame.encoded, pieces: .max) == [.success(frame)], "a frame reads back")
        }
        if let datagram = Datagram(input) {
            check(Datagram(datagram.encoded) == datagram, "a datagram reads back")
        }
        if let lane = try? Lane(header: input) {
            check(try Lane(header: lane.header) == lane, "a lane reads back")
        }
        if let offer = try? FileOffer(header: input) {
            check(try FileOffer(header: offer.header) == offer, "an offer reads back")
            check((0...FileOffer.maxSize).contains(offer.size ?? 0), "a size is bounded")
            for name in [offer.name, offer.name.numbered(input.count)] {
                check((try? FileName(name.bytes)) != nil, "a name stays valid when it is numbered")
            }
        }
        if let request = try? Exchange.parse(header: input) {
            let header = Exchange.header(topic: request.topic, bodyBytes: request.bodyBytes)
            check(try Exchange.parse(header: header) == request, "a request's header reads back")
        }
    }

    private static func decode(_ bytes: [UInt8], pieces size: Int) -> [Result<Frame, ProtocolViolation>] {
        var (decoder, results) = (FrameDecoder(), [Result<Frame, ProtocolViolation>]())
        do {
            for start in stride(from: 0, to: bytes.count, by: size) {
                decoder.append(Array(bytes[start...].prefix(size)))
                while let frame = try decoder.next() { results.append(.success(frame)) }
            }
        } catch {
            checkPrintable(error.description)
            results.append(.failure(error))
        }
        return results
    }
}
