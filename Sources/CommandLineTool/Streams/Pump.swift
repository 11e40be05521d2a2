import Linux

/// Copies one direction of a stream. It holds one buffer at most, so a slow sink slows the source.
struct Pump {
    enum Failure: Error {
        case reading(SystemError)
        case writing(SystemError)
    }

    private static let bufferBytes = 256 << 10

    private let source: FileDescriptor
    private let sink: FileDescriptor
    private var escaper: StreamEscaper?
    private var pending: ArraySlice<UInt8> = []
    private var hasSourceEnded = false
    /// Set by `endWhenEmpty`: how much more may be read.
    private var budget: Int?

    init(from source: FileDescriptor, to sink: FileDescriptor, escaper: StreamEscaper? = nil) {
        (self.source, self.sink, self.escaper) = (source, sink, escaper)
    }

    var isFinished: Bool { hasSourceEnded && pending.isEmpty }
    var interest: Poll.Interest? {
        isFinished ? nil : pending.isEmpty && budget == nil ? .readable(source) : .writable(sink)
    }

    /// Reads once and writes once at most, so that a busy stream leaves time for the others.
    mutating func advance() throws(Failure) {
        if pending.isEmpty, !hasSourceEnded {
            do {
                guard let bytes = try read() else { return }
                hasSourceEnded = bytes.isEmpty
                pending = (escaper?.escape(bytes) ?? bytes)[...]
            } catch {
                throw .reading(error)
            }
        }
        guard !pending.isEmpty else { return }
        do { pending = pending.dropFirst(try sink.write(pending)) } catch { throw .writing(error) }
        if pending.isEmpty { pending = [] }
    }

    /// Takes the source to have ended once it has nothing ready, or has given `limit` more bytes.
    mutating func endWhenEmpty(orAfter limit: Int) { budget = budget ?? limit }

    /// Drops what is waiting, and copies no more.
    mutating func stop() {
        pending = []
        hasSourceEnded = true
    }

    /// Returns how many bytes were waiting for the sink.
    mutating func dropPending() -> Int {
        defer { pending = [] }
        return pending.count
    }

    private mutating func read() throws(SystemError) -> [UInt8]? {
        guard let budget else { return try source.read(upTo: Self.bufferBytes) }
        guard budget > 0, try Poll.wait(for: [.readable(source)], until: .zero) == [true] else { return [] }
        let bytes = try source.read(upTo: Self.bufferBytes) ?? []
        self.budget = budget - bytes.count
        return bytes
    }
}
