/// The first few sentences about a folder's entries, and how many there were.
struct Remarks {
    private static let maxKept = 10
    private var kept: [String] = []
    private(set) var count = 0

    mutating func add(_ sentence: String) {
        count += 1
        if count <= Self.maxKept { kept.append(sentence) }
    }

    var lines: [String] { kept + (count > kept.count ? ["\(count - kept.count) more like these"] : []) }
}
