import Foundation

@testable import MultipeerConnectivity

/// The same bytes as the frames between two apps' sessions, and as an invitation.
enum MultipeerTarget: FuzzTarget {
    static let name = "multipeer"

    static func seeds() throws -> [[UInt8]] {
        let (card, door) = (Card(number: 1, name: "ann"), Door(address: "mpc/a", secret: "b"))
        let frames = [
            try Frame(.hello, json: Hello(card: card, door: door, certificates: [Data([1])], inbox: "c")),
            Frame(kind: .ready), Frame(kind: .streamData, number: 2, payload: Data([3])),
        ]
        let invitation = try Invitation(card: card, door: door, hasContext: true).body(with: Data([10, 4]))
        return [frames.flatMap(\.encoded), Array(invitation)]
    }

    static func run(_ input: [UInt8]) throws {
        let whole = frames(in: [input[...]])
        let middle = input.count / 2
        check(whole == frames(in: [input[..<middle], input[middle...]]), "a cut changes no frame")
        check(whole == frames(in: whole.map { Array($0)[...] }), "frames read back")
        if let (invitation, context) = Invitation.read(Data(input)) {
            let again = Invitation.read(try invitation.body(with: context))
            check(again?.0.card == invitation.card && again?.context == context, "an invitation reads back")
        }
    }

    /// Each frame that comes before the first fault, encoded again.
    private static func frames(in pieces: [ArraySlice<UInt8>]) -> [Data] {
        var (buffer, frames) = (Data(), [Data]())
        for piece in pieces {
            buffer = Data(buffer) + piece
            while let frame = try? Frame.take(from: &buffer) { frames.append(frame.encoded) }
        }
        return frames
    }
}
