import Compression
import Model

extension ShareStore {
    /// Reads blocks for a peer, until they come to `limit` bytes. The peer checks them.
    package func serve(_ numbers: [Int], of id: [UInt8], limit: Int, compressing: Bool) throws -> (
        blocks: [BlockMessage], plainBytes: Int
    ) {
        let table = try table(of: id)
        var contents = try contents()
        var blocks: [BlockMessage] = []
        var plainBytes = 0
        for number in numbers where plainBytes < limit {
            guard let block = try table.block(number) else { throw PeerError.damaged }
            let bytes = try contents.readUnchecked(block)
            let packed = compressing ? Zstd.compress(bytes[...]) : nil
            blocks.append(.block(number: number, isPacked: packed != nil, bytes: (packed ?? bytes)[...]))
            plainBytes += block.size
        }
        return (blocks, plainBytes)
    }
}
