import ControlProtocol
import Linux
import Model

/// The calls of one publishing or one mirroring, on a connection of their own. They take as
/// long as the disks do.
package final class ShareConversation {
    /// Enough to keep the daemon busy, and well under its limit on descriptors.
    private static let maxFilesInFlight = 32

    package var onProgress: (ShareProgress) -> Void = { _ in }

    private let client: Client
    private let stop: FileDescriptor?
    private let patience: Duration
    private var inFlight: [Int: () throws -> Void] = [:]

    /// Once `stop` is readable, the next wait fails with `cancelled`. After `patience` of silence, the daemon
    /// has as long again to give a sign of life.
    package init(
        _ client: Client, stop: FileDescriptor? = nil, patience: Duration = Client.usualReplyTimeout
    ) {
        self.client = client
        self.stop = stop
        self.patience = patience
    }

    /// The files that are in flight are finished first.
    package func call<Parameters, Reply>(
        _ method: Method<Parameters, Reply>, fill: (inout Parameters) -> Void = { _ in }
    ) throws -> Received<Reply> {
        try finishFiles()
        client.submit(Call(method, fill: fill))
        return Received(try nextReply().fields)
    }

    /// `completion` is called once the daemon has done with the file.
    func pass(
        _ file: FileDescriptor, by method: Method<ShareFileParameters, NoMembers>, index: Int,
        completion: @escaping () throws -> Void = {}
    ) throws {
        try finishFiles(leaving: Self.maxFilesInFlight - 1)
        inFlight[client.submit(Call(method) { $0.index = index }, passing: file)] = completion
    }

    func finishFiles(leaving count: Int = 0) throws {
        while inFlight.count > count { try inFlight.removeValue(forKey: nextReply().id)?() }
    }

    /// After a failure, this closes them.
    func dropFiles() { inFlight = [:] }

    private func nextReply() throws -> (id: Int, fields: JSONObject) {
        let stopping: Poll.Interest? = stop.map { .readable($0) }
        while true {
            switch try client.next(until: SystemClock.now + patience, orFor: stopping) {
            case .reply(let id, let outcome): return (id, try outcome.get())
            case .event(let event) where event.type == .shareProgress: onProgress(try event.fields.decoded())
            case .otherReady: throw PeerError(.cancelled, "it was stopped")
            case .timedOut: try client.requireSignOfLife(within: patience, orFor: stopping)
            case .event: break
            }
        }
    }
}
