import COpenSSL
import Model

/// The encrypted side of a TLS stream, as a BIO. Unlike OpenSSL's memory BIO it shrinks when idle.
final class CipherBuffers {
    var incoming = ByteQueue()
    var outgoing: [UInt8] = []

    /// The BIO must not outlive this object.
    func makeBIO() -> OpaquePointer? {
        guard let method = Self.method, let bio = BIO_new(method) else { return nil }
        BIO_set_data(bio, Unmanaged.passUnretained(self).toOpaque())
        BIO_set_init(bio, 1)
        return bio
    }

    private static func owner(of bio: OpaquePointer?) -> CipherBuffers {
        Unmanaged.fromOpaque(BIO_get_data(bio)).takeUnretainedValue()
    }

    // Never changed once it is made.
    nonisolated(unsafe) private static let method: OpaquePointer? = {
        guard let method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "peerd") else {
            return nil
        }
        BIO_meth_set_write(method) { bio, bytes, count in
            CipherBuffers.owner(of: bio).outgoing
                .append(
                    contentsOf: UnsafeRawBufferPointer(start: bytes, count: Int(count)).assumingMemoryBound(
                        to: UInt8.self))
            return count
        }
        BIO_meth_set_read(method) { bio, destination, capacity in
            let buffers = CipherBuffers.owner(of: bio)
            let count = min(Int(capacity), buffers.incoming.count)
            BIO_clear_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY)
            guard count > 0 else {
                BIO_set_flags(bio, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY)
                return -1
            }
            buffers.incoming.bytes.prefix(count).withUnsafeBytes {
                UnsafeMutableRawBufferPointer(start: destination, count: count).copyMemory(from: $0)
            }
            buffers.incoming.consume(count)
            return Int32(count)
        }
        BIO_meth_set_ctrl(method) { _, command, _, _ in command == BIO_CTRL_FLUSH ? 1 : 0 }
        return method
    }()
}
