extension Array {
    /// The index of the first element that matches, or `endIndex`, by binary search. Every element after
    /// one that matches must match too.
    @inlinable package func partitionPoint(where matches: (Element) -> Bool) -> Int {
        var range = indices
        while !range.isEmpty {
            let middle = range.lowerBound + range.count / 2
            range = matches(self[middle]) ? range.lowerBound..<middle : middle + 1..<range.upperBound
        }
        return range.lowerBound
    }
}
