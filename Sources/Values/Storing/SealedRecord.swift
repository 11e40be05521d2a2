import Model
import Replication
import Security
import Session

/// A record with its bytes, and with the hashes by which it is found, compared and checked.
struct SealedRecord: Sendable {
    let record: ValueRecord
    let encoded: [UInt8]
    /// What is signed.
    let digest: [UInt8]
    let slot: UInt64

    /// The signature is not checked.
    init(_ encoded: [UInt8], by writer: PeerID) throws(ProtocolViolation) {
        record = try ValueRecord(encoded)
        self.encoded = encoded
        digest = Self.digest(of: ValueRecord.content(of: encoded), by: writer)
        slot = Self.slot(of: record.key)
    }

    init(signing unsigned: ValueRecord, as identity: Identity) {
        var record = unsigned
        digest = Self.digest(of: record.content[...], by: identity.id)
        record.signature = identity.sign(digest: digest)
        self.record = record
        encoded = record.encoded
        slot = Self.slot(of: record.key)
    }

    /// It leaves out the signature, which anyone can write in another way.
    var fingerprint: UInt64 { digest.prefix(8).bigEndianValue }

    /// What the writer's next record has as `previous`. It takes in the signature, so that a record which is
    /// taken on the word of the next can later be passed on alone.
    var link: [UInt8] { sha256(digest + record.signature) }

    func offer(by writer: PeerID) -> ValueMessage.Offer {
        ValueMessage.Offer(writer: writer, slot: slot, version: record.version, fingerprint: fingerprint)
    }

    static func slot(of key: Topic) -> UInt64 { sha256(Array(key.text.utf8)).prefix(8).bigEndianValue }

    private static func digest(of content: ArraySlice<UInt8>, by writer: PeerID) -> [UInt8] {
        sha256(Array("peerd value\0".utf8) + writer.bytes + content)
    }
}
