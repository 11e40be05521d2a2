import Links
import Model
import Runtime
import Session

/// A way to send a peer sealed datagrams.
protocol DatagramSink: AnyObject {
    /// The most that one holds.
    var plaintextRoom: Int { get }
    func transmit(_ datagram: Datagram)
}

/// Gives a `Repeater` its link's progress, its timer and its datagrams.
final class CopyDriver {
    let multiplexer: Multiplexer

    private let repeater: Repeater
    private let loop: any EventLoop
    private weak var driver: SessionDriver?
    private weak var sink: (any DatagramSink)?
    private weak var link: Link?
    private lazy var task = CoalescedTask(loop: loop) { [weak self] in self?.advance() }
    private lazy var timer = Timer(on: loop) { [weak self] in self?.advance() }

    init(
        _ multiplexer: Multiplexer, on link: Link, of driver: SessionDriver, sink: any DatagramSink,
        loop: any EventLoop
    ) {
        self.multiplexer = multiplexer
        self.link = link
        self.driver = driver
        self.sink = sink
        self.loop = loop
        repeater = Repeater(multiplexer, after: driver.copies?.repeater)
        look()
    }

    func measureLoss() -> Double? {
        look()
        return repeater.meter.loss
    }

    /// The session has something new to send.
    func noteOutput() { if repeater.isActive(now: loop.now) { task.schedule() } }

    /// The link has written or read.
    func noteProgress(on link: Link) {
        guard link === self.link else { return }
        let now = loop.now
        if repeater.linkWrote(endOffset: link.outputBytes, now: now) {
            timer.fire(noLaterThan: repeater.lookDeadline)
        }
        if repeater.isActive(now: now) { task.schedule() }
    }

    func linkLost() {
        link = nil
        repeater.linkLost()
    }

    func receive(_ packet: CopyPacket) {
        guard repeater.isEnabled, !multiplexer.hasEnded else { return }
        repeater.heard(packet, now: loop.now)
        if packet.hasData { link?.yieldToDatagrams() }
        driver?.receive(packet)
        task.schedule()
    }

    private func look() {
        if let progress = link?.progress { repeater.look(at: progress, now: loop.now) }
    }

    private func advance() {
        guard let sink, !multiplexer.hasEnded else { return }
        let now = loop.now
        if let deadline = repeater.lookDeadline, now >= deadline {
            if let progress = link?.progress { repeater.look(at: progress, now: now) } else { linkLost() }
        }
        for packet in repeater.packets(room: sink.plaintextRoom, now: now) {
            if packet.hasData { link?.yieldToDatagrams() }
            sink.transmit(.copies(packet))
        }
        timer.fire(noLaterThan: .earliest(repeater.deadline, repeater.lookDeadline))
        driver?.notifyChannels()
    }
}
