import Foundation
internal import PeerClient

enum Daemon {
    static let client = PeerClient()

    /// For an app that has no callback for it, and would otherwise do nothing in silence.
    static func complain(of error: any Error) {
        try? FileHandle.standardError.write(
            contentsOf: Data("MultipeerConnectivity: \(error.localizedDescription)\n".utf8))
    }
}
