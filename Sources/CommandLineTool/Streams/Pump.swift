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

    init(from source: FileDescriptor, to sink: FileDescriptor, escaper: StreamEscaper? = nil) {
        (self.source, self.sink, self.escaper) = (source, sink, escaper)
    }

    var isFinished: Bool { hasSourceEnded && pending.isEmpty }
    var interest: Poll.Interest? { isFinished ? nil : pending.isEmpty ? .readable(source) : .writable(sink) }

    /// Reads once and writes once at most, so that a busy stream leaves time for the others.
    mutating func advance() throws(Failure) {
        if pending.isEmpty, !hasSourceEnded {
            do {
                guard let bytes = try source.read(upTo: Self.bufferBytes) else { return }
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

    /// Returns how many bytes were waiting for the sink.
    mutating func dropPending() -> Int {
        defer { pending = [] }
        return pending.count
    }
}
