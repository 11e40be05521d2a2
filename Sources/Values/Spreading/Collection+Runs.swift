extension Collection {
    /// Cuts it into runs, each of which ends with the element that takes its size past `bytes`.
    func runs(ofAbout bytes: Int, size: (Element) -> Int) -> [[Element]] {
        var runs: [[Element]] = []
        var used = bytes
        for element in self {
            if used >= bytes {
                runs.append([])
                used = 0
            }
            runs[runs.count - 1].append(element)
            used += size(element)
        }
        return runs
    }
}
