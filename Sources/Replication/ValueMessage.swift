import Model
import Session

/// What passes on a channel of lasting values. The side that opened it gives, and the other takes.
package enum ValueMessage: FramedMessage, Equatable, Sendable {
    /// What the giver has of one writer.
    package struct Holding: Equatable, Sendable {
        package let writer: PeerID
        package let digest: UInt64
        package let count: Int

        package init(writer: PeerID, digest: UInt64, count: Int) {
            self.writer = writer
            self.digest = digest
            self.count = count
        }
    }

    /// What the taker has of one writer: the digests of equal ranges of its slots.
    package struct Comparison: Equatable, Sendable {
        package let writer: PeerID
        package let buckets: [UInt64]

        package init(writer: PeerID, buckets: [UInt64]) {
            self.writer = writer
            self.buckets = buckets
        }
    }

    /// Names a record without its body.
    package struct Offer: Hashable, Sendable {
        package let writer: PeerID
        /// A hash of the key.
        package let slot: UInt64
        package let version: Int64
        /// A hash of all that is signed.
        package let fingerprint: UInt64

        package init(writer: PeerID, slot: UInt64, version: Int64, fingerprint: UInt64) {
            self.writer = writer
            self.slot = slot
            self.version = version
            self.fingerprint = fingerprint
        }
    }

    /// Records of one writer, still encoded.
    package struct Parcel: Equatable, Sendable {
        package let publicKey: [UInt8]
        /// What the giver calls the writer. It may be empty.
        package let name: String
        package let records: [[UInt8]]

        package init(publicKey: [UInt8], name: String, records: [[UInt8]]) {
            self.publicKey = publicKey
            self.name = name
            self.records = records
        }
    }

    // From the giver.

    /// A digest of all that it would give. A taker whose own differs starts to compare.
    case summary(UInt64)
    case holdings([Holding])
    case offers([Offer])
    case records(Parcel)
    /// It has answered the oldest request in full.
    case done
    /// Changes to the peers that it passes values on to, each by the start of its ID.
    case neighbours(added: [UInt64], removed: [UInt64])

    // From the taker.

    /// Asks for the holdings of the writers in the buckets whose digests differ from these.
    case compareWriters([UInt64])
    /// Asks for offers of the records in the buckets that differ.
    case compareRecords([Comparison])
    /// Asks for the newest records of these slots.
    case want([Offer])

    /// A sender cuts lists to about this size.
    package static let usualBytes = 32 << 10
    package static let maxPayloadBytes = 256 << 10
    package static let maxBuckets = 1024
    package static let noun = "a message about values"

    package var encoded: [UInt8] {
        var payload: [UInt8] = []
        let type = write(to: &payload)
        return Self.head(type: type, payloadBytes: payload.count) + payload
    }

    /// Returns the type.
    private func write(to output: inout [UInt8]) -> UInt8 {
        switch self {
        case .summary(let digest):
            output.append(bigEndian: digest)
            return 1
        case .holdings(let holdings):
            for holding in holdings {
                output += holding.writer.bytes
                output.append(bigEndian: holding.digest)
                output.append(bigEndian: UInt32(holding.count))
            }
            return 2
        case .offers(let offers):
            Self.write(offers, to: &output)
            return 3
        case .records(let parcel):
            output += [UInt8(parcel.publicKey.count)] + parcel.publicKey
            output += [UInt8(parcel.name.utf8.count)] + parcel.name.utf8
            for record in parcel.records {
                output.append(bigEndian: UInt32(record.count))
                output += record
            }
            return 4
        case .done: return 5
        case .neighbours(let added, let removed):
            output.append(bigEndian: UInt16(added.count))
            output += [UInt8](bigEndian: added + removed)
            return 6
        case .compareWriters(let buckets):
            output += [UInt8](bigEndian: buckets)
            return 7
        case .compareRecords(let comparisons):
            for comparison in comparisons {
                output += comparison.writer.bytes
                output.append(bigEndian: UInt16(comparison.buckets.count))
                output += [UInt8](bigEndian: comparison.buckets)
            }
            return 8
        case .want(let offers):
            Self.write(offers, to: &output)
            return 9
        }
    }

    /// Offers in a row that share a writer name it once.
    private static func write(_ offers: [Offer], to output: inout [UInt8]) {
        var rest = offers[...]
        while let writer = rest.first?.writer {
            let run = rest.prefix(Int(UInt16.max)).prefix { $0.writer == writer }
            rest = rest.dropFirst(run.count)
            output += writer.bytes
            output.append(bigEndian: UInt16(run.count))
            for offer in run {
                output.append(bigEndian: (offer.slot, UInt64(offer.version), offer.fingerprint, 0), count: 24)
            }
        }
    }
}
