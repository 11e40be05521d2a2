import Foundation
import PeerClient
import Testing

// Tests/BlackBox/test_library.py runs each test here on its own, with two new daemons that trust each other.

func setting(_ name: String) -> String { ProcessInfo.processInfo.environment[name] ?? "" }

let alice = PeerClient(socketPath: setting("ALICE"))
let bob = PeerClient(socketPath: setting("BOB"))
/// An empty folder.
let here = setting("HERE")

/// Has the test's runner do something, such as `restart alice`, and waits until it has.
func arrange(_ step: String) {
    FileHandle.standardOutput.write(Data("\narrange: \(step)\n".utf8))
    _ = readLine()
}

/// Nil if nothing was thrown.
func failure(of body: () async throws -> Void) async -> PeerError? {
    do {
        try await body()
        return nil
    } catch {
        return error as? PeerError
    }
}

/// The runner's timeout ends one that never holds.
func eventually(_ condition: () async throws -> Bool) async throws {
    while try await !condition() { try await Task.sleep(for: .milliseconds(10)) }
}

func openSockets() throws -> Int {
    try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").count {
        (try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/fd/" + $0))?.hasPrefix(
            "socket") == true
    }
}

/// Bytes that are not text, and do not repeat in step with any buffer.
func noise(_ count: Int) -> Data {
    let block = Data((0..<min(count, 65_521)).map { UInt8(truncatingIfNeeded: $0 &* $0 >> 3 &+ 0xFF) })
    var data = Data()
    while data.count < count { data += block }
    return data.prefix(count)
}

struct SequenceEnded: Error {}

extension AsyncSequence {
    func next() async throws -> Element { try await next { $0 } }

    func next<Value>(_ pick: (Element) -> Value?) async throws -> Value {
        for try await element in self { if let value = pick(element) { return value } }
        throw SequenceEnded()
    }
}

extension PeerClient {
    func result(of method: String) async throws -> [String: Any] {
        try #require(try JSONSerialization.jsonObject(with: await call(method)) as? [String: Any])
    }
}
