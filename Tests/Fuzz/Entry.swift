import Glibc
import Linux
import Model

// What libFuzzer calls. scripts/fuzz.sh sets the variables, and gives each target a folder to work in.

nonisolated(unsafe) private var targets: [any FuzzTarget.Type] = [
    DNSTarget.self, MulticastTarget.self, FramesTarget.self, MessagesTarget.self, SessionTarget.self,
    LinesTarget.self, JSONTarget.self, PatternTarget.self, SettingsTarget.self, AddressesTarget.self,
    TarTarget.self, RoutesTarget.self, ValuesTarget.self, FleetTarget.self, SharesTarget.self,
    MultipeerTarget.self,
]
nonisolated(unsafe) private var chosen = targets.first { $0.name == Process.environment("FUZZ_TARGET") }

/// Without a target, lists them. With `FUZZ_PREPARE`, writes what it starts from and prints its `maxBytes`.
@_cdecl("LLVMFuzzerInitialize")
public func initialize(_: UnsafeMutableRawPointer, _: UnsafeMutableRawPointer) -> CInt {
    guard let chosen else {
        for target in targets { print(target.name) }
        exit(0)
    }
    guard Process.environment("FUZZ_PREPARE") != nil else { return 0 }
    do {
        for (index, seed) in try chosen.seeds().enumerated() { try write(seed, to: "corpus/seed-\(index)") }
        let lines = (chosen.words + [Step.marker]).map { word in
            "\"" + word.map { "\\x" + String($0, radix: 16).zeroPadded(to: 2) }.joined() + "\"\n"
        }
        try write(lines.joined().bytes, to: "dictionary")
    } catch {
        fatalError("\(error)")
    }
    print(chosen.maxBytes)
    exit(0)
}

@_cdecl("LLVMFuzzerTestOneInput")
public func testOneInput(_ start: UnsafePointer<UInt8>, _ count: Int) -> CInt {
    do {
        try chosen?.run(Array(UnsafeBufferPointer(start: start, count: count)))
    } catch {
        fatalError("\(error)")
    }
    return 0
}

func write(_ bytes: [UInt8], to path: String) throws {
    try Files.remove(path)
    try Files.createEmpty(path).writeAll(bytes)
}
