package enum SessionState: String, Sendable, CaseIterable {
    case disconnected, connecting, connected
}
