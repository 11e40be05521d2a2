/// A failure with a stable name for scripts and a sentence for people.
package struct PeerError: Error, Hashable, Sendable, CustomStringConvertible {
    /// An open set: a later release, local or remote, may use names that this one does not know.
    package struct Name: Hashable, Sendable, ExpressibleByStringLiteral {
        package let text: String

        package init(_ text: String) { self.text = text }
        package init(stringLiteral text: String) { self.text = text }
    }

    package let name: Name
    package let message: String

    package init(_ name: Name, _ message: String) {
        self.name = name
        self.message = message
    }

    package static func invalid(_ message: String) -> PeerError { PeerError(.invalidParams, message) }

    package var description: String { message }
}

extension PeerError.Name {
    package static let parseError: Self = "parse_error"
    package static let invalidRequest: Self = "invalid_request"
    package static let methodNotFound: Self = "method_not_found"
    package static let invalidParams: Self = "invalid_params"
    package static let permissionDenied: Self = "permission_denied"
    package static let notFound: Self = "not_found"
    package static let peerNotFound: Self = "peer_not_found"
    package static let peerAmbiguous: Self = "peer_ambiguous"
    package static let peerKeyChanged: Self = "peer_key_changed"
    package static let peerUnreachable: Self = "peer_unreachable"
    package static let peerFull: Self = "peer_full"
    package static let timeout: Self = "timeout"
    package static let declined: Self = "declined"
    package static let notTrusted: Self = "not_trusted"
    package static let notAllowed: Self = "not_allowed"
    package static let noListener: Self = "no_listener"
    package static let tooLarge: Self = "too_large"
    package static let noSpace: Self = "no_space"
    package static let storageFailed: Self = "storage_failed"
    package static let sourceChanged: Self = "source_changed"
    package static let interrupted: Self = "interrupted"
    package static let invalidArchive: Self = "invalid_archive"
    package static let checksumMismatch: Self = "checksum_mismatch"
    package static let streamBroken: Self = "stream_broken"
    package static let busy: Self = "busy"
    package static let cancelled: Self = "cancelled"
    package static let tooLate: Self = "too_late"
    package static let stopping: Self = "stopping"
    package static let sleeping: Self = "sleeping"
    package static let unsupported: Self = "unsupported"
    package static let protocolError: Self = "protocol_error"
    package static let duplicateIdentity: Self = "duplicate_identity"
    package static let incompatibleVersion: Self = "incompatible_version"
    package static let wrongMeshKey: Self = "wrong_mesh_key"
    package static let meshKeyRequired: Self = "mesh_key_required"
    package static let invitationRequired: Self = "invitation_required"
    package static let disconnected: Self = "disconnected"
    package static let wrongService: Self = "wrong_service"
    package static let sessionLimit: Self = "session_limit"
    package static let removed: Self = "removed"
    package static let wrongFleet: Self = "wrong_fleet"
    package static let noFleet: Self = "no_fleet"
    package static let noSigningKey: Self = "no_signing_key"
    package static let tokenUnknown: Self = "token_unknown"
    package static let tokenUsedUp: Self = "token_used_up"
    package static let tokenExpired: Self = "token_expired"
    package static let tokenWithdrawn: Self = "token_withdrawn"
    package static let fleetFull: Self = "fleet_full"
    package static let invalidShare: Self = "invalid_share"
}
