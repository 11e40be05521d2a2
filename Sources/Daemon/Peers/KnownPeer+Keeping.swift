import Store

/// What of a peer is worth remembering.
extension KnownPeer {
    /// The user has decided something about it, so it is never dropped to make room.
    var isChosen: Bool { isTrusted || isBlocked || !pins.isEmpty || !meshKey.isEmpty }
    var isWorthKeeping: Bool { isChosen || name != nil }

    /// The oldest gives way, so that a peer which keeps renaming itself cannot grow the list.
    mutating func pin(_ name: String) {
        if !pins.contains(name) { pins = (pins + [name]).suffix(16) }
    }
}
