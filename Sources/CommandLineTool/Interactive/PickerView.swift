import ControlProtocol
import Linux
import Model

/// Lays out a picker: the filter, as many peers as fit, a tally and the keys.
struct PickerView {
    struct Frame {
        let lines: [Cell]
        /// On the first line, from 0.
        let cursor: Int
    }

    private static let prompt = "Filter: "
    private static let keys = "Type to filter, arrows move, Space chooses, Enter invites, Esc cancels"
    /// The marks, the ID and the gaps around a name.
    private static let fixedColumns = 16

    /// The first peer in sight.
    private var top = 0

    static func pageRows(in size: Terminal.Size) -> Int { max(1, size.rows - 3) }

    mutating func frame(of picker: Picker, in size: Terminal.Size) -> Frame {
        // Terminals differ over what writing in the last column does.
        let width = size.columns - 1
        let (rows, page) = (picker.rows, Self.pageRows(in: size))
        let current = rows.firstIndex { $0.id == picker.highlighted?.id } ?? 0
        top = max(0, min(max(top, current - page + 1), current, rows.count - page))
        let shown = rows.dropFirst(top).prefix(page)

        let longest = rows.map(\.name.printable.displayWidth).max() ?? 0
        let nameWidth = max(1, min(longest, width - Self.fixedColumns, max(width / 2, 20)))
        var list = shown.map { Self.line(for: $0, in: picker, nameWidth: nameWidth) }
        if rows.isEmpty {
            list = [Cell(picker.present.isEmpty ? "  Looking for peers..." : "  No peer matches", .dim)]
        }
        let range = rows.count > page ? "; showing \(top + 1)-\(top + shown.count) of \(rows.count)" : ""
        let tally = picker.complaint.map { Cell($0, .yellow) } ?? Cell(Self.tally(of: picker) + range)
        let filter = picker.filter.view(width: width - Self.prompt.count)
        let lines = [Cell(Self.prompt + filter.text)] + list + [tally, Cell(Self.keys, .dim)]
        return Frame(
            lines: lines.prefix(size.rows).map { Cell($0.text.fitted(to: width), $0.style) },
            cursor: min(width, Self.prompt.count + filter.cursor))
    }

    private static func line(for peer: PeerSummary, in picker: Picker, nameWidth: Int) -> Cell {
        let (isHighlighted, isChosen) = (peer.id == picker.highlighted?.id, picker.isChosen(peer))
        let state =
            picker.present[peer.id] == nil
            ? "gone" : peer.state == .disconnected ? "nearby" : peer.state.rawValue
        let columns = [
            "\(isHighlighted ? ">" : " ") [\(isChosen ? "x" : " ")] " + peer.name.padded(to: nameWidth),
            peer.id.short, state.padded(to: 10), Cell(trusted: peer.trusted).text.padded(to: 7),
            peer.info.pairs.map(\.text).joined(separator: " "),
        ]
        var text = columns.joined(separator: "  ")
        while text.last == " " { text.removeLast() }
        return Cell(text, isHighlighted ? .bold : isChosen ? .green : nil)
    }

    private static func tally(of picker: Picker) -> String {
        let (least, most) = (picker.limits.lowerBound, picker.limits.upperBound)
        let bounds = (least > 1 ? ["at least \(least)"] : []) + (most < .max ? ["at most \(most)"] : [])
        return "\(picker.chosen.count) chosen"
            + (bounds.isEmpty ? "" : " (\(bounds.joined(separator: ", ")))")
    }
}
