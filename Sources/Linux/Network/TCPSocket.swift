import Glibc
import Model

package enum TCPSocket {
    /// How far the other side has got with what we have sent.
    package struct Progress {
        /// Sent or not, they await an acknowledgement.
        package let queuedBytes: Int
        /// Since the last acknowledgement or data.
        package let silence: Duration
        /// How often in a row the oldest segment has timed out.
        package let timeouts: Int
        /// Bytes wait, though none is in flight and the other side has room: this machine
        /// drops what TCP sends.
        package let isHeldHere: Bool
        /// The most that one segment carries.
        package let segmentBytes: Int
        package let roundTrip: Duration
        /// How fast congestion control lets it send, in bytes a second.
        package let pacingRate: Int
        /// Segments with data, counting each time that one was sent.
        package let sentSegments: Int
        /// Those that were sent again, less those that the other side then had twice.
        package let lostSegments: Int
        /// Those that have arrived, in order or not.
        package let deliveredSegments: Int
        package let unsentBytes: Int
        /// Bytes that TCP has passed down as new. What this machine drops is passed down as new again.
        package let offeredBytes: Int
        /// What TCP may put in one packet however slowly it is paced. It halves with each 512 µs of the
        /// least round trip, as `tcp_tso_rtt_log` has it by default.
        package let burstBytes: Int
    }

    /// Where linux/tcp.h has the members of `tcp_info` that glibc's lacks. An older kernel leaves them zero.
    private enum InfoOffset: Int {
        case pacingRate = 104
        case unsentBytes = 144
        case leastRoundTrip = 148
        case dataSegmentsOut = 156
        case delivered = 192
        case bytesSent = 200
        case bytesSentAgain = 208
        case duplicatesReported = 216
    }

    /// Listens on IPv4 and, where the kernel has it, IPv6; on one interface, or on all.
    package static func listen(port: UInt16, interface: Int? = nil, sharesPort: Bool = false)
        throws(SystemError) -> FileDescriptor
    {
        let socket = try FileDescriptor.anyAddress(
            SOCK_STREAM, port: port, interface: interface, sharesPort: sharesPort)
        try socket.listen()
        return socket
    }

    /// Listens at one address.
    package static func listen(at endpoint: Endpoint) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(endpoint.address.family.domain, SOCK_STREAM)
        try socket.setOption(SOL_SOCKET, SO_REUSEADDR, to: Int32(1))
        try socket.bind(to: SocketAddress(endpoint), named: endpoint.text(zone: nil))
        try socket.listen()
        return socket
    }

    /// Returns at once. The socket turns writable when `checkConnected` has an answer.
    package static func connect(to endpoint: Endpoint) throws(SystemError) -> FileDescriptor {
        let socket = try FileDescriptor.socket(endpoint.address.family.domain, SOCK_STREAM)
        do {
            try socket.connect(to: endpoint)
        } catch {
            if error.code != EINPROGRESS { throw error }
        }
        return socket
    }

    package static func checkConnected(_ socket: FileDescriptor) throws(SystemError) {
        let code = try socket.option(SOL_SOCKET, SO_ERROR, zero: Int32(0))
        if code != 0 { throw SystemError("connect", code: code) }
    }

    /// Has the kernel fail the connection once it has been silent for `silence`, rounded down to
    /// whole seconds, and probe it after `idleSeconds`. While few packets are in flight, it does not double
    /// its wait for each that is lost again.
    package static func tune(_ socket: FileDescriptor, silence: Duration, idleSeconds: Int)
        throws(SystemError)
    {
        let seconds = Int32(clamping: max(2, silence.components.seconds))
        try socket.setOption(IPPROTO_TCP, TCP_NODELAY, to: Int32(1))
        try socket.setOption(IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, to: Int32(1))
        try socket.setOption(SOL_SOCKET, SO_KEEPALIVE, to: Int32(1))
        try socket.setOption(IPPROTO_TCP, TCP_KEEPIDLE, to: Int32(clamping: idleSeconds))
        try socket.setOption(IPPROTO_TCP, TCP_KEEPINTVL, to: Int32(1))
        try socket.setOption(IPPROTO_TCP, TCP_USER_TIMEOUT, to: seconds * 1000 - 100)
    }

    /// Has the socket take no more while this much waits in it unsent.
    package static func limitUnsent(to bytes: Int, on socket: FileDescriptor) throws(SystemError) {
        try socket.setOption(IPPROTO_TCP, TCP_NOTSENT_LOWAT, to: Int32(clamping: bytes))
    }

    /// Nil lifts the limit.
    package static func limitPacing(to bytesPerSecond: Int?, on socket: FileDescriptor) throws(SystemError) {
        try socket.setOption(SOL_SOCKET, SO_MAX_PACING_RATE, to: UInt32(clamping: bytesPerSecond ?? .max))
    }

    /// Fails with `ENOENT` if the kernel has not loaded it, and with `EPERM` if it is only for root.
    package static func useCongestionControl(_ name: String, on socket: FileDescriptor) throws(SystemError) {
        try systemCall("use the congestion control \(name)") {
            setsockopt(socket.raw, Int32(IPPROTO_TCP), TCP_CONGESTION, name, socklen_t(name.utf8.count))
        }
    }

    /// For bytes that are only passed on: their source has already chosen how to group them.
    package static func sendAtOnce(_ socket: FileDescriptor) {
        try? socket.setOption(IPPROTO_TCP, TCP_NODELAY, to: Int32(1))
    }

    package static func progress(of socket: FileDescriptor) throws(SystemError) -> Progress {
        let raw = try socket.option(IPPROTO_TCP, TCP_INFO, zero: (SIMD64<UInt32>(), SIMD8<UInt32>()))
        let info = withUnsafeBytes(of: raw) { $0.load(as: tcp_info.self) }
        func member<Number: FixedWidthInteger>(_ offset: InfoOffset, _: Number.Type) -> Int {
            Int(
                clamping: withUnsafeBytes(of: raw) {
                    $0.load(fromByteOffset: offset.rawValue, as: Number.self)
                })
        }
        var queued: Int32 = 0
        try systemCall("measure the send queue") { ioctl(socket.raw, UInt(TIOCOUTQ), &queued) }
        return Progress(
            queuedBytes: Int(queued),
            silence: .milliseconds(min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)),
            timeouts: Int(info.tcpi_retransmits),
            // Probes of a closed window back off, and attempts that fail locally do not.
            isHeldHere: queued > 0 && info.tcpi_unacked == 0 && info.tcpi_backoff == 0,
            segmentBytes: Int(info.tcpi_snd_mss), roundTrip: .microseconds(info.tcpi_rtt),
            pacingRate: member(.pacingRate, UInt64.self), sentSegments: member(.dataSegmentsOut, UInt32.self),
            lostSegments: Int(info.tcpi_total_retrans) - member(.duplicatesReported, UInt32.self),
            deliveredSegments: member(.delivered, UInt32.self),
            unsentBytes: member(.unsentBytes, UInt32.self),
            offeredBytes: member(.bytesSent, UInt64.self) - member(.bytesSentAgain, UInt64.self),
            burstBytes: (64 << 10) >> (member(.leastRoundTrip, UInt32.self) / 512)
        )
    }

    /// Like `send`, in segments of `segmentBytes` at most. Unlike `TCP_MAXSEG` it works on an
    /// open connection: the kernel joins nothing to a write that is marked `MSG_EOR`, not even
    /// when it sends it again.
    package static func send(_ bytes: ArraySlice<UInt8>, segmentBytes: Int, on socket: FileDescriptor)
        throws(SystemError) -> Int
    {
        var rest = bytes
        while !rest.isEmpty {
            let segment = rest.prefix(segmentBytes)
            let count = try socket.send(segment, flags: MSG_EOR)
            rest = rest.dropFirst(count)
            if count < segment.count { break }
        }
        return bytes.count - rest.count
    }

    /// Makes closing the socket throw away what is unsent, so that it cannot arrive later.
    package static func discardOnClose(_ socket: FileDescriptor) {
        try? socket.setOption(SOL_SOCKET, SO_LINGER, to: linger(l_onoff: 1, l_linger: 0))
    }

    /// Undoes `discardOnClose`.
    package static func deliverOnClose(_ socket: FileDescriptor) {
        try? socket.setOption(SOL_SOCKET, SO_LINGER, to: linger(l_onoff: 0, l_linger: 0))
    }

    /// The address that a connection to `endpoint` would come from. Sends nothing.
    package static func sourceAddress(toward endpoint: Endpoint) throws(SystemError) -> Endpoint? {
        let probe = try FileDescriptor.socket(endpoint.address.family.domain, SOCK_DGRAM)
        try probe.connect(to: endpoint)
        return probe.localEndpoint
    }
}

extension FileDescriptor {
    fileprivate func connect(to endpoint: Endpoint) throws(SystemError) {
        if let interface = endpoint.forcedInterface {
            try bind(toInterface: interface)
        } else if endpoint.address.family == .v4, endpoint.scope != 0 {
            // An IPv4 socket address has no room for a scope.
            try bind(toInterface: endpoint.scope)
        }
        try systemCall("connect") { SocketAddress(endpoint).lend { Glibc.connect(raw, $0, $1) } }
    }
}
