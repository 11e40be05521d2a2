import Model
import Store

/// What of a peer is worth remembering.
extension KnownPeer {
    /// The user has decided something about it, so it is never dropped to make room.
    var isChosen: Bool { isTrusted || isBlocked || !pins.isEmpty || !meshKey.isEmpty }
    var isWorthKeeping: Bool { isChosen || name != nil }

    /// Each spelling is pinned by itself, since an exact pin outranks another peer's exact name.
    func isPinned(as name: String) -> Bool { pins.contains { $0.hasSameBytes(as: name) } }

    /// The oldest gives way, so that a peer which keeps renaming itself cannot grow the list.
    mutating func pin(_ name: String) {
        if !isPinned(as: name) { pins = (pins + [name]).suffix(16) }
    }
}
