import Foundation
import Model
import Testing

@testable import Discovery

private let folder = ProcessInfo.processInfo.environment["PEERD_MDNS_CORPUS"].map { URL(filePath: $0) }

/// Packets captured from real devices, against what other decoders made of them.
@Suite(.enabled(if: folder != nil, "set PEERD_MDNS_CORPUS to a folder of packets with an expected.jsonl"))
struct CorpusTests {
    struct Packet: Decodable {
        let file: String
        let isResponse: Bool
        let truncated: Bool
        let questions: [Question]
        let records: [Record]
    }

    struct Question: Decodable, Equatable {
        let name: [String]
        let type: UInt16
        let unicastResponse: Bool
    }

    struct Record: Decodable, Equatable {
        let section: String
        let name: [String]
        let type: UInt16
        let ttl: UInt32
        let cacheFlush: Bool
        let data: Content?
        var rejectedBy: [String]?
    }

    struct Content: Decodable, Equatable {
        var address: String?
        var priority: UInt16?
        var weight: UInt16?
        var port: UInt16?
        var target: [String]?
        var strings: [Bytes]?
    }

    /// A string, or `{"hex": …}`.
    struct Bytes: Decodable, Equatable {
        let hex: String

        init(_ bytes: some Sequence<UInt8>) {
            hex = bytes.map { String($0, radix: 16).zeroPadded(to: 2) }.joined()
        }

        init(from decoder: any Decoder) throws {
            if let text = try? String(from: decoder) {
                hex = Bytes(text.utf8).hex
            } else {
                hex = try #require([String: String](from: decoder)["hex"])
            }
        }
    }

    private func corpus() throws -> [(expected: Packet, bytes: [UInt8])] {
        let folder = try #require(folder)
        let decoder = JSONDecoder()
        decoder.keyDecodingStrategy = .convertFromSnakeCase
        let lines = try Data(contentsOf: folder.appending(path: "expected.jsonl")).split(separator: 10)
        try #require(!lines.isEmpty)
        return try lines.map { line in
            let expected = try decoder.decode(Packet.self, from: line)
            return (expected, Array(try Data(contentsOf: folder.appending(path: expected.file))))
        }
    }

    private func describe(_ records: [DNSRecord], in section: String) -> [Record] {
        records.map { record in
            let data: Content? =
                switch record.content {
                case .address(let address): Content(address: address.description)
                case .pointer(let target): Content(target: target.labels)
                case .service(let priority, let weight, let port, let host):
                    Content(priority: priority, weight: weight, port: port, target: host.labels)
                case .text(let data): Content(strings: data.lengthPrefixedParts?.map { Bytes($0) })
                case .existingTypes, .opaque: nil
                }
            return Record(
                section: section, name: record.name.labels, type: record.type.code, ttl: record.ttlSeconds,
                cacheFlush: record.flushesCache, data: data)
        }
    }

    @Test func everyQuestionAndRecordDecodesAsExpected() throws {
        for (expected, bytes) in try corpus() {
            let message = try #require(DNSMessage(packet: bytes))
            let questions = message.questions.map {
                Question(name: $0.name.labels, type: $0.type.code, unicastResponse: $0.wantsUnicast)
            }
            let records =
                describe(message.answers, in: "answer") + describe(message.authorities, in: "authority")
                + describe(message.additionals, in: "additional")
            #expect(message.isResponse == expected.isResponse, "\(expected.file)")
            #expect(message.flags.contains(.truncated) == expected.truncated, "\(expected.file)")
            #expect(questions == expected.questions, "\(expected.file)")
            // A record that another decoder refuses is malformed, and we skip it too.
            #expect(records == expected.records.filter { $0.rejectedBy == nil }, "\(expected.file)")
        }
    }

    @Test func noneOfThemConcernsAPeer() throws {
        let bench = Bench()
        let deadline = bench.mdns.deadline
        for (expected, bytes) in try corpus() where expected.isResponse {
            #expect(bench.mdns.receive(bytes, from: endpoint("10.0.0.9"), on: v4Path, now: bench.now) == [])
        }
        #expect(bench.mdns.deadline == deadline)
    }
}
