import COpenSSL

/// The buffer through which OpenSSL reads and writes PEM.
final class MemoryBIO {
    let pointer: OpaquePointer

    init(_ contents: [UInt8] = []) throws(SecurityError) {
        pointer = try require(BIO_new(BIO_s_mem()), "making a buffer")
        var written = 0
        try require(
            contents.isEmpty || BIO_write_ex(pointer, contents, contents.count, &written) == 1,
            "filling a buffer")
    }

    deinit { BIO_free(pointer) }

    func readAll() -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: BIO_ctrl_pending(pointer))
        var count = 0
        BIO_read_ex(pointer, &bytes, bytes.count, &count)
        return Array(bytes.prefix(count))
    }
}
