import Model

/// Every choice of a run. It avoids the standard library's methods, whose results may change with a release.
final class Dice {
    private var random: SeededRandom

    init(seed: UInt64) { random = SeededRandom(seed: seed) }

    func bits() -> UInt64 { random.next() }

    func number(_ low: Int, _ high: Int) -> Int { low + Int(bits() % UInt64(high - low + 1)) }

    func chance(_ percent: Int) -> Bool { percent > 0 && number(0, 99) < percent }

    func milliseconds(_ low: Int, _ high: Int) -> Duration { .microseconds(number(low * 1000, high * 1000)) }

    func pick<Value>(_ first: Value, _ others: Value...) -> Value {
        let index = number(0, others.count)
        return index == others.count ? first : others[index]
    }

    func pick<Value>(from values: [Value]) -> Value? {
        values.isEmpty ? nil : values[number(0, values.count - 1)]
    }
}
