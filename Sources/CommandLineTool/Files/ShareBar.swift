import ControlClient
import ControlProtocol
import Model

/// A progress bar for each stage of publishing or mirroring.
final class ShareBar {
    private var current: (stage: ShareProgress.Stage, size: Int64?, line: ProgressLine)?

    /// `bytes` are the most that publishing may read.
    init(readingUpTo bytes: Int64? = nil, on daemon: ShareConversation) {
        daemon.onProgress = { [weak self] in self?.show($0, size: $0.stage == .reading ? bytes : $0.size) }
    }

    func showing<Value>(_ work: () throws -> Value) rethrows -> Value {
        defer { current?.line.erase() }
        return try work()
    }

    private func show(_ progress: ShareProgress, size: Int64?) {
        if current?.stage != progress.stage || current?.size != size {
            current = (
                progress.stage, size,
                ProgressLine(title: progress.stage.rawValue, bytesEach: size.map(Double.init))
            )
        }
        current?.line.follow(
            TransferSummary {
                $0.state = .running
                $0.done = progress.done
            })
        current?.line.drawIfDue()
    }
}
