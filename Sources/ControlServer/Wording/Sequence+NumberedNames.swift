import Model

extension Sequence {
    /// Numbers count by their value, so `kiosk-2` comes before `kiosk-19`. Equal names are ordered by ID.
    func sortedByNumberedName(_ describe: (Element) -> (name: String, id: PeerID)) -> [Element] {
        let keyed = map { element -> (name: String, id: PeerID, element: Element) in
            let (name, id) = describe(element)
            return (paddingNumbers(in: name), id, element)
        }
        return keyed.sorted { ($0.name, $0.id) < ($1.name, $1.id) }.map { $0.element }
    }
}

private func paddingNumbers(in name: String) -> String {
    var padded = ""
    var rest = name[...]
    while let first = rest.first {
        let digits = rest.prefix(while: { $0.isASCII && $0.isNumber })
        padded += digits.isEmpty ? String(first) : String(digits).zeroPadded(to: Limits.nameBytes)
        rest = rest.dropFirst(max(digits.count, 1))
    }
    return padded
}
