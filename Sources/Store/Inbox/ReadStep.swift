/// How much one read may look at. Commits wait meanwhile, so a step is to take a millisecond or two.
enum ReadStep {
    /// In comparisons, each of a topic or a sender.
    private static let cost = 32_000
    private static let rowCost = 16

    /// How many rows, if each is tried against all these filters.
    static func rows(for filters: [MessageFilter] = []) -> Int {
        max(1, cost / filters.reduce(rowCost) { $0 + $1.cost })
    }
}
