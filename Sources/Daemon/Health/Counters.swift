import ControlProtocol

/// Totals since the daemon started.
struct Counters {
    var links = 0
    var routeUpdates = 0
    var bytesSent: Int64 = 0
    var bytesReceived: Int64 = 0
    var messagesReceived = 0
    var sendOutcomes: [SendOutcome.Status: Int] = [:]
}
