import Mesh
import Model

/// The clients that have subscribed to messages.
package protocol MessageReaders: AnyObject {
    var areSubscribed: Bool { get }
    /// Lets those that have room take what the inbox has for them.
    func readInbox()
    /// Writes out what their connections hold, so that a slow reader shows its progress.
    func flush()
    /// Hands over some of the messages from the front, which share a run. It is never given none.
    func hand(_ records: ArraySlice<MessageRecord>, from peer: Peer, delivery: Delivery) -> Handover
}

package enum Handover: Equatable {
    case taken(count: Int)
    /// A subscriber of the first is reading but has no room yet. Unreliable messages never wait so.
    case notYet
    /// Nobody has taken the first.
    case unheard
}
