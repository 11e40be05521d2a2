import Model

/// One part of an input that stands for a series of events. A marker parts the steps, and not a length,
/// so that libFuzzer can grow one without spoiling the rest.
struct Step {
    static let marker: [UInt8] = [0xF5, 0x5F]

    let code: UInt8
    let argument: UInt8
    let payload: [UInt8]

    init(code: UInt8 = 0, _ argument: UInt8 = 0, _ payload: [UInt8] = []) {
        (self.code, self.argument, self.payload) = (code, argument, payload)
    }

    init(_ action: some RawRepresentable<UInt8>, _ argument: UInt8 = 0, _ payload: [UInt8] = []) {
        self.init(code: action.rawValue, argument, payload)
    }

    static func all(in input: [UInt8]) -> [Step] {
        var (steps, start) = ([Step](), 0)
        while start + 2 <= input.count {
            var end = start + 2
            while end < input.count, input[end] != marker[0] || !input.has(marker, atOffset: end) { end += 1 }
            steps.append(Step(code: input[start], input[start + 1], Array(input[start + 2..<end])))
            start = end + marker.count
        }
        return steps
    }

    /// Every code means something.
    func action<Action: CaseIterable>(_: Action.Type) -> Action where Action.AllCases == [Action] {
        Action.allCases[Int(code) % Action.allCases.count]
    }

    func flag(_ bit: Int) -> Bool { argument >> bit & 1 == 1 }
}

extension [Step] {
    var encoded: [UInt8] {
        .init(map { [$0.code, $0.argument] + $0.payload }.joined(separator: Step.marker))
    }
}
