import Model
import Runtime
import Session

extension Channel {
    /// With what each side holds for the link, this bounds a relay's memory: about 1 MiB for a busy link.
    private static let relayWindow = 256 << 10

    func prepareForRelaying(onChange: @escaping () -> Void) {
        isBulk = true
        window = Self.relayWindow
        self.onChange = onChange
    }

    /// Lets what is written arrive, and aborts if the other side has not closed in a few seconds.
    func endGently(on loop: any EventLoop) {
        guard failure == nil else { return }
        end()
        let timer = Timer(on: loop) { [weak self] in self?.abort(.cancelled) }
        timer.fire(after: .seconds(5))
        onChange = { [weak self] in if self?.isFinished != false { timer.fire(at: nil) } }
    }
}
