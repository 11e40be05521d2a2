import Model
import Replication
import Testing

@testable import Values

struct RecordCheckerTests {
    let alice: Replica
    let parcel: ValueMessage.Parcel

    init() throws {
        alice = try Replica()
        for key in ["a", "b", "c"] { try alice.set(key, "value") }
        parcel = try alice.parcel(of: alice)
    }

    private func keys(in records: [[UInt8]], as writer: PeerID? = nil) -> [String] {
        let changed = ValueMessage.Parcel(publicKey: parcel.publicKey, name: "", records: records)
        return RecordChecker().check([(writer ?? alice.id, changed)]).parcels.flatMap(\.records).map(
            \.record.key.text)
    }

    @Test func eachRecordStandsAlone() {
        #expect(keys(in: parcel.records) == ["a", "b", "c"])
        #expect(parcel.records.flatMap { keys(in: [$0]) } == ["a", "b", "c"])
    }

    @Test(arguments: 0...2)
    func aRecordWithAnyByteChangedIsDropped(place: Int) {
        var others = ["a", "b", "c"]
        others.remove(at: place)
        for index in parcel.records[place].indices {
            var records = parcel.records
            records[place][index] ^= 1
            #expect(keys(in: records) == others, "byte \(index)")
        }
    }

    @Test func aRecordIsBoundToItsWriter() { #expect(keys(in: parcel.records, as: .placeholder).isEmpty) }

    @Test func theLargestValueIsTakenAndNoLargerOne() throws {
        for (bytes, isTaken) in [(Limits.valueBytes, true), (Limits.valueBytes + 1, false)] {
            let record = ValueRecord(
                key: try Topic("large"), version: 1, body: Array(repeating: 0, count: bytes),
                lineage: Lineage(eras: [1]))
            #expect(keys(in: [SealedRecord(signing: record, as: alice.identity).encoded]).isEmpty != isTaken)
        }
    }
}
