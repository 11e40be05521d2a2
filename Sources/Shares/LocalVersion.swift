import Blocks
import Model

/// What this machine has of one version of a share.
final class LocalVersion {
    let id: [UInt8]
    var isWhole: Bool { didSet { if isWhole { present = BlockSet() } } }
    /// The blocks that are known to be in place, while it is not whole.
    var present = BlockSet()
    /// How many clients are using it.
    var pins = 0

    init(id: [UInt8], isWhole: Bool) {
        self.id = id
        self.isWhole = isWhole
    }

    func has(_ number: Int) -> Bool { isWhole || present.contains(number) }
}
