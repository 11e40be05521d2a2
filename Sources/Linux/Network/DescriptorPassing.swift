import Glibc

/// `SCM_RIGHTS` on a Unix socket; see unix(7) and cmsg(3).
extension FileDescriptor {
    private static let maxPassed = 16
    private static let headerBytes = MemoryLayout<cmsghdr>.size

    /// Like `send`. The descriptor has gone if any byte has.
    package func send(_ bytes: ArraySlice<UInt8>, passing descriptor: FileDescriptor) throws(SystemError)
        -> Int
    {
        var header = cmsghdr()
        (header.cmsg_len, header.cmsg_level, header.cmsg_type) = (
            Self.headerBytes + 4, SOL_SOCKET, Int32(SCM_RIGHTS)
        )
        var control =
            withUnsafeBytes(of: header, Array.init)
            + withUnsafeBytes(of: (descriptor.raw, Int32(0)), Array.init)
        var data = Array(bytes)
        return try unlessBlocked("send a descriptor") {
            withMessage(data: &data, control: &control) { sendmsg(raw, &$0, Int32(MSG_NOSIGNAL)) }
        } ?? 0
    }

    /// Like `read`, with the descriptors that came along.
    package func receive(upTo limit: Int) throws(SystemError) -> (
        bytes: [UInt8], descriptors: [FileDescriptor]
    )? {
        var data = [UInt8](unsafeUninitializedCapacity: limit) { _, count in count = limit }
        var control = [UInt8](repeating: 0, count: Self.headerBytes + 4 * Self.maxPassed)
        let count = try unlessBlocked("read") {
            withMessage(data: &data, control: &control) { recvmsg(raw, &$0, Int32(MSG_CMSG_CLOEXEC)) }
        }
        guard let count else { return nil }
        let descriptors: [FileDescriptor] = control.withUnsafeBytes { bytes in
            let header = bytes.loadUnaligned(as: cmsghdr.self)
            guard header.cmsg_level == SOL_SOCKET, header.cmsg_type == SCM_RIGHTS else { return [] }
            return stride(from: Self.headerBytes, to: header.cmsg_len, by: 4).map {
                FileDescriptor(owning: bytes.loadUnaligned(fromByteOffset: $0, as: Int32.self))
            }
        }
        return (data.withUnsafeBufferPointer { Array($0[..<count]) }, descriptors)
    }

    private func withMessage(data: inout [UInt8], control: inout [UInt8], _ call: (inout msghdr) -> Int)
        -> Int
    {
        data.withUnsafeMutableBytes { data in
            control.withUnsafeMutableBytes { control in
                var part = iovec(iov_base: data.baseAddress, iov_len: data.count)
                return withUnsafeMutablePointer(to: &part) { part in
                    var message = msghdr()
                    (message.msg_iov, message.msg_iovlen) = (part, 1)
                    (message.msg_control, message.msg_controllen) = (control.baseAddress, control.count)
                    return call(&message)
                }
            }
        }
    }
}
