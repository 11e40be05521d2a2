import ControlProtocol
import Mesh
import Model
import Runtime
import Session
import Values

extension ValueService {
    func summary(of value: Value) -> ValueSummary {
        ValueSummary {
            $0.key = value.key.text
            $0.from = value.writer
            $0.name = name(of: value.writer)
            $0.trusted = value.isTrusted
            $0.body = value.body
            $0.version = value.version
            $0.isHeld = value.isHeld
            $0.time = value.time
        }
    }
}

extension ValueFailure: Explainable {
    var explained: PeerError {
        switch self {
        case .tooMany(let limit, areForGuests: true):
            PeerError(.noSpace, "this daemon holds \(limit) values for guests already, which is the limit")
        case .tooMany(let limit, _):
            PeerError(
                .noSpace, "this daemon has \(limit) such values already, which is the limit; unset some")
        case .tooManyBytes(let limit):
            PeerError(
                .noSpace,
                "this daemon's values would pass their limit of \(ByteCount.spoken(limit)); unset some")
        case .busy: PeerError(.busy, "too many values are waiting for the disk; try again")
        case .store(let error): error.explained
        }
    }
}

extension Finding {
    /// One for each trusted peer that is left out because its hello lacks the feature.
    static func oldReleases(lacking feature: Feature, in roster: Roster) -> [Finding] {
        let old = roster.connected.filter { $0.standing == .trusted && !$0.supports(feature) }
        return old.map {
            Finding(
                .oldRelease, about: $0.label,
                cause:
                    "\($0.label) runs an older peerd, so it is left out of values and of published messages",
                fix: "upgrade peerd there")
        }
    }
}
