package enum LogLevel: String, Sendable, CaseIterable {
    case error, warning, info, debug

    /// As in syslog(3): the lower, the graver.
    package var priority: Int {
        switch self {
        case .error: 3
        case .warning: 4
        case .info: 6
        case .debug: 7
        }
    }
}
