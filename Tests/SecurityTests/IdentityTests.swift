import Foundation
import Model
import Security
import TestSupport
import Testing

struct IdentityTests {
    /// The DER of the key and of the certificate.
    static func blocks(of identity: Identity) throws -> [[UInt8]] {
        let parts = String(decoding: try identity.pem(), as: UTF8.self).components(separatedBy: "-----")
        return try [parts[2], parts[6]].map { try #require(Base64.decode($0)) }
    }

    static func pem(_ blocks: [[UInt8]]) -> [UInt8] {
        zip(["PRIVATE KEY", "CERTIFICATE"], blocks).flatMap { label, der in
            let text = Data(der).base64EncodedString(options: [.lineLength64Characters, .endLineWithLineFeed])
            return "-----BEGIN \(label)-----\n\(text)\n-----END \(label)-----\n".utf8
        }
    }

    @Test func anIdentitySurvivesItsFile() throws {
        let identity = try Identity.generate()
        #expect(try Identity(pem: identity.pem()).id == identity.id)
        #expect(try Identity(pem: Self.pem(Self.blocks(of: identity))).id == identity.id)
        #expect(try Identity.generate().id != identity.id)
    }

    @Test func aDamagedFileIsRefusedWithTheCause() throws {
        let (ours, theirs) = (try Self.blocks(of: .generate()), try Self.blocks(of: .generate()))
        let cases: [([UInt8], String)] = [
            ([], "private key"), (Array(Self.pem(ours).prefix(100)), "private key"),
            (Self.pem([ours[0]]), "certificate"), (Self.pem(ours).dropLast(60), "certificate"),
            (Self.pem([ours[0], theirs[1]]), "do not match"),
        ]
        for (pem, cause) in cases {
            let error = thrown(SecurityError.self) { try Identity(pem: pem) }
            #expect(error?.description.contains(cause) == true)
        }
    }

    @Test func aChangedBitIsRefusedOrHarmless() throws {
        let identity = try Identity.generate()
        let blocks = try Self.blocks(of: identity)
        let other = try TLSContext(identity: .generate())
        for block in blocks.indices {
            for index in blocks[block].indices {
                var damaged = blocks
                damaged[block][index] ^= 2
                guard let read = try? Identity(pem: Self.pem(damaged)) else { continue }
                let link = try Connection(client: TLSContext(identity: read), server: other)
                try link.shakeHands()
                #expect(link.server.peer == identity.id, "byte \(index) of block \(block)")
            }
        }
    }

    /// A point marked 6 or 7 in place of 4 is the same key in another encoding, and so has another hash.
    @Test(arguments: [6, 7] as [UInt8])
    func anotherEncodingOfTheKeyIsNotAnotherID(form: UInt8) throws {
        // Each form fits half of all keys.
        for _ in 0..<16 {
            var blocks = try Self.blocks(of: .generate())
            let bitString = try #require(blocks[1].firstRange(of: [0x03, 0x42, 0x00, 0x04]))
            blocks[1][bitString.upperBound - 1] = form
            #expect(throws: SecurityError.self) { try Identity(pem: Self.pem(blocks)) }
        }
    }
}
