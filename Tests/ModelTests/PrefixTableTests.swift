import Model
import Testing

struct PrefixTableTests {
    @Test(arguments: [3, 100, 300])
    func itNeverGivesAnotherStringsValue(distinctCount: Int) {
        var random = SeededRandom(seed: 1)
        var table = PrefixTable()
        var values: [Int] = []
        var hits = 0
        for _ in 0..<2000 {
            let value = Int.random(in: 0..<distinctCount, using: &random)
            let bytes = Array("\(value);".utf8)
            guard let found = table.find(in: ([0, 0, 0] + bytes + [49]).dropFirst(), at: 2) else {
                table.insert(bytes[...], for: value, in: &values)
                continue
            }
            #expect(values[found.index] == value && found.byteCount == bytes.count)
            hits += 1
        }
        #expect(
            distinctCount <= 100 ? hits == 2000 - distinctCount : (1..<2000 - distinctCount).contains(hits))
    }
}
