import Model
import Values

package enum ShareFailure: Error {
    case disk(PeerError)
    case value(ValueFailure)
    case tooMany(limit: Int)
    case beingPublished(Label)
    /// This machine neither publishes it nor has a copy.
    case notHere(Label)
}
