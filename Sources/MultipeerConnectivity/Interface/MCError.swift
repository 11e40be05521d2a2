@_exported import Foundation
@_exported import MultipeerConnectivity
internal import PeerClient

// swift-format-ignore: AlwaysUseLowerCamelCase
public let MCErrorDomain = "MCErrorDomain"
public let kMCSessionMinimumNumberOfPeers = 2
/// Apple's limit. A session here may have more.
public let kMCSessionMaximumNumberOfPeers = 8

public struct MCError: CustomNSError, LocalizedError, Hashable, Sendable {
    public enum Code: Int, Sendable {
        case unknown, notConnected, invalidParameter, unsupported, timedOut, cancelled, unavailable

        public static func ~= (code: Code, error: any Error) -> Bool { (error as? MCError)?.code == code }
    }

    public static var errorDomain: String { MCErrorDomain }
    public static var unknown: Code { .unknown }
    public static var notConnected: Code { .notConnected }
    public static var invalidParameter: Code { .invalidParameter }
    public static var unsupported: Code { .unsupported }
    public static var timedOut: Code { .timedOut }
    public static var cancelled: Code { .cancelled }
    public static var unavailable: Code { .unavailable }

    static var peerGone: MCError { MCError(.notConnected, "the peer is no longer connected") }

    public let code: Code
    public let errorDescription: String?

    public init(_ code: Code, userInfo: [String: Any] = [:]) {
        self.init(code, userInfo[NSLocalizedDescriptionKey] as? String ?? "\(code)")
    }

    init(_ code: Code, _ message: String) {
        self.code = code
        errorDescription = message
    }

    init(from error: any Error) {
        switch error {
        case let error as MCError: self = error
        case let error as PeerError:
            self.init(
                [.tooLarge, .invalidParams].contains(error.code) ? .invalidParameter : .unavailable,
                error.message)
        default: self.init(.unknown, "\(error)")
        }
    }

    public var errorCode: Int { code.rawValue }
    public var errorUserInfo: [String: Any] { [NSLocalizedDescriptionKey: errorDescription ?? ""] }
}

@available(
    *, unavailable, message: "Linux has no such view; use MCNearbyServiceBrowser, and show its peers yourself"
)
public class MCBrowserViewController {}

@available(*, unavailable, message: "Linux has no such view; use MCNearbyServiceBrowserDelegate")
public protocol MCBrowserViewControllerDelegate {}
