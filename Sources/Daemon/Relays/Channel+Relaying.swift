import Model
import Session
import Systemd

extension Channel {
    /// With what each side holds for the link, this bounds a relay's memory: about 1 MiB for a busy link.
    private static let relayWindow = 256 << 10

    func prepareForRelaying(onChange: @escaping () -> Void) {
        (isBulk, window, self.onChange) = (true, Self.relayWindow, onChange)
    }

    /// Lets what is written arrive, and aborts if the other side has not closed in a few seconds.
    func endGently(on loop: EventLoop) {
        guard failure == nil else { return }
        end()
        let timer = Timer(on: loop) { [weak self] in self?.abort(.cancelled) }
        timer.fire(after: .seconds(5))
        onChange = { withExtendedLifetime(timer) {} }
    }
}
