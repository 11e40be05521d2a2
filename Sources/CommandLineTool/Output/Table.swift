/// Lines up rows in columns. Rows may come in batches: the heading is shown once, and columns only widen.
struct Table {
    private static let gap = 2

    private var heading: [[Cell]]
    private let inColour: Bool
    private var widths: [Int] = []

    init(heading: [String] = [], inColour: Bool) {
        self.heading = heading.isEmpty ? [] : [heading.map { Cell($0, .bold) }]
        self.inColour = inColour
    }

    mutating func lines(for batch: [[Cell]]) -> [String] {
        guard !batch.isEmpty else { return [] }
        let rows = heading + batch
        heading = []
        let measured = rows.map { $0.dropLast().map(\.text.displayWidth) }
        for row in measured {
            for (column, width) in row.enumerated() {
                if column == widths.count { widths.append(0) }
                widths[column] = max(widths[column], width)
            }
        }
        return zip(rows, measured).map { row, used in
            row.enumerated().reduce(into: "") { line, item in
                line += item.element.rendered(inColour: inColour)
                if item.offset < used.count {
                    line += .spaces(widths[item.offset] - used[item.offset] + Self.gap)
                }
            }
        }
    }
}

extension Console {
    /// The lines of a table whose rows are all known.
    func table(heading: [String] = [], _ rows: [[Cell]]) -> [String] {
        var table = Table(heading: heading, inColour: usesColour)
        return table.lines(for: rows)
    }

    /// The same, but a terminal is told `whyEmpty` if there are no rows.
    func table(heading: [String], whyEmpty: String, _ rows: [[Cell]]) -> [String] {
        if rows.isEmpty, isTerminal { note(whyEmpty) }
        return table(heading: heading, rows)
    }
}
