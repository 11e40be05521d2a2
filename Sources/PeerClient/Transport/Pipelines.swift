internal import ControlClient
internal import ControlProtocol
internal import Synchronization

/// The connections that sends share. The daemon stops reading one that has much in hand, as when a
/// recipient is frozen, so later sends take another.
final class Pipelines: Sendable {
    private struct Pipeline {
        let connection: AsyncConnection
        var load = 0
        /// A call on it was cancelled, which the daemon still has in hand and will still answer.
        var isRetired = false

        var rank: Int { isRetired ? load + Pipelines.maxLoad : load }
    }

    /// The daemon's limit is 16 MiB of lines or 8,192 calls, and escaping can make a body six times as long.
    private static let maxLoad = 2 << 20
    private static let callLoad = 512
    /// Of the daemon's 512. Past this many, sends wait behind one another.
    private static let maxCount = 64

    private let address: DaemonAddress
    private let pipelines = Mutex<[Pipeline]>([])

    init(to address: DaemonAddress) { self.address = address }

    @discardableResult
    func call(_ call: Call, bytes: Int = 0) async throws(PeerError) -> JSONObject {
        let load = bytes + Self.callLoad
        let connection = take(load)
        defer { release(load, from: connection) }
        return try await connection.call(call)
    }

    private func take(_ load: Int) -> AsyncConnection {
        pipelines.withLock { pipelines in
            if pipelines.count < Self.maxCount, pipelines.allSatisfy({ $0.rank >= Self.maxLoad }) {
                pipelines.append(Pipeline(connection: AsyncConnection(to: address, reopens: true)))
            }
            let index = pipelines.indices.min { pipelines[$0].rank < pipelines[$1].rank } ?? 0
            pipelines[index].load += load
            return pipelines[index].connection
        }
    }

    private func release(_ load: Int, from connection: AsyncConnection) {
        pipelines.withLock { pipelines in
            guard let index = pipelines.firstIndex(where: { $0.connection === connection }) else { return }
            pipelines[index].load -= load
            if Task.isCancelled { pipelines[index].isRetired = true }
            if pipelines[index].load == 0, pipelines[index].isRetired || pipelines.count > 1 {
                pipelines.remove(at: index)
            }
        }
    }
}
