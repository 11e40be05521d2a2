import Foundation

// The app's handles on a `Pipe`. They repeat each other because Foundation gives them different superclasses.

final class PeerInputStream: InputStream {
    private let pipe: Pipe
    private let onRead: (Int) -> Void
    private let onClose: () -> Void
    private let delegateBox = WeakBox()

    init(_ pipe: Pipe, onRead: @escaping (_ credit: Int) -> Void, onClose: @escaping () -> Void) {
        self.pipe = pipe
        self.onRead = onRead
        self.onClose = onClose
        super.init(data: Data())
        pipe.attach(to: self)
    }

    deinit { close() }

    override var delegate: (any StreamDelegate)? {
        get { delegateBox.value as? any StreamDelegate }
        set { delegateBox.value = newValue }
    }

    override var streamStatus: Stream.Status { pipe.status }
    override var streamError: (any Error)? { pipe.error }
    override var hasBytesAvailable: Bool { pipe.isReady }

    override func open() { pipe.open() }

    override func close() {
        pipe.close()
        onClose()
    }

    override func schedule(in loop: RunLoop, forMode mode: RunLoop.Mode) { pipe.setSchedule((loop, mode)) }
    override func remove(from loop: RunLoop, forMode mode: RunLoop.Mode) { pipe.setSchedule(nil) }
    override func getBuffer(
        _ buffer: UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>, length: UnsafeMutablePointer<Int>
    ) -> Bool { false }

    override func read(_ buffer: UnsafeMutablePointer<UInt8>, maxLength limit: Int) -> Int {
        let (count, credit) = pipe.read(into: buffer, limit: limit)
        if credit > 0 { onRead(credit) }
        return count
    }
}

final class PeerOutputStream: OutputStream {
    private let pipe: Pipe
    private let onWrite: (Data) -> Void
    private let onClose: () -> Void
    private let delegateBox = WeakBox()

    init(_ pipe: Pipe, onWrite: @escaping (Data) -> Void, onClose: @escaping () -> Void) {
        self.pipe = pipe
        self.onWrite = onWrite
        self.onClose = onClose
        super.init(toMemory: ())
        pipe.attach(to: self)
    }

    /// Foundation demands it. Nothing can call it, since the type is not public.
    required init(toMemory: ()) { preconditionFailure("a peer's stream is not in memory") }

    deinit { close() }

    override var delegate: (any StreamDelegate)? {
        get { delegateBox.value as? any StreamDelegate }
        set { delegateBox.value = newValue }
    }

    override var streamStatus: Stream.Status { pipe.status }
    override var streamError: (any Error)? { pipe.error }
    override var hasSpaceAvailable: Bool { pipe.isReady }

    override func open() { pipe.open() }

    override func close() {
        pipe.close()
        onClose()
    }

    override func schedule(in loop: RunLoop, forMode mode: RunLoop.Mode) { pipe.setSchedule((loop, mode)) }
    override func remove(from loop: RunLoop, forMode mode: RunLoop.Mode) { pipe.setSchedule(nil) }

    override func write(_ buffer: UnsafePointer<UInt8>, maxLength limit: Int) -> Int {
        let count = pipe.takeCredit(upTo: limit)
        if count > 0 { onWrite(Data(bytes: buffer, count: count)) }
        return count
    }
}
