import Model
import Session

/// A reliable pipe of bytes, which a `Link` runs TLS over. It never blocks, nor calls
/// back from inside a call.
package protocol Carrier: AnyObject {
    /// There may be room to send and, if it says so, input. For a dialled one, first: connecting has ended.
    var onReady: ((_ hasInput: Bool) -> Void)? { get set }
    var onFailure: ((LinkFailure) -> Void)? { get set }
    /// How much to send at once. An urgent frame may have to wait behind that much.
    var writeBytes: Int { get }
    /// Our end, if it is on an IP network.
    var local: Endpoint? { get }
    /// How much it wants to be sent in one piece, to find out whether its largest packets arrive.
    var trialBytes: Int? { get }
    /// Nil if it cannot tell. Asking may cost system calls.
    var progress: LinkProgress? { get }
    /// How often an idle link must carry a beat, if it is to send no keepalives. Nil if
    /// beats would save nothing.
    var beatInterval: Duration? { get }

    /// The link carries beats this often. If that is often enough, its own keepalives can wait longer.
    func expectBeats(every interval: Duration)
    /// Only for a dialled one, at its first `onReady`.
    func checkConnected() throws
    /// Empty at the end; nil if there is nothing yet.
    func read() throws -> [UInt8]?
    /// Returns how many bytes were taken.
    func send(_ bytes: ArraySlice<UInt8>) throws -> Int
    /// Whether `onReady` is wanted for room alone.
    func awaitRoom(_ isWanted: Bool)
    /// Datagrams are passing its bulk, so for a while it should leave the network's queue short.
    func yieldToDatagrams()
    /// Applies changed settings.
    func retune()
    /// Nothing is called back afterwards. Without `lastBytes`, which may be empty, what is
    /// unsent is thrown away.
    func close(lastBytes: ByteQueue?)
}

extension Carrier {
    package var local: Endpoint? { nil }
    package var trialBytes: Int? { nil }
    package var progress: LinkProgress? { nil }
    package var beatInterval: Duration? { nil }
    package func expectBeats(every interval: Duration) {}
    package func yieldToDatagrams() {}
    package func retune() {}
}
