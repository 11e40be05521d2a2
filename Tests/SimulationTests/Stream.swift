import Model
import Session

/// Known bytes on a bare channel. Unlike messages, nothing above the session hides a repeat or a gap.
final class Stream {
    private let number: Int
    private let content: ArraySlice<UInt8>
    private unowned let world: World
    private var ends: [(channel: Channel, contact: Contact)] = []
    private var written = 0
    private var read = 0
    private var isReadDue = false

    init(number: Int, bytes: Int, world: World) {
        (self.number, content, self.world) = (number, Filler.cut(bytes, for: number), world)
    }

    /// Each end has finished or failed, or its daemon has gone.
    var isOver: Bool { ends.allSatisfy { $0.channel.isFinished || !$0.contact.daemon.isAlive } }

    func write(to multiplexer: Multiplexer, at contact: Contact) {
        let channel = multiplexer.open(.stream, header: [UInt8(number)])
        channel.isBulk = world.dice.chance(50)
        ends.append((channel, contact))
        channel.onChange = { [unowned self, unowned channel] in write(to: channel) }
        write(to: channel)
        guard world.dice.chance(20) else { return }
        contact.daemon.after(world.dice.milliseconds(0, 2000)) { channel.abort(.cancelled) }
    }

    func read(from channel: Channel, at contact: Contact) {
        guard ends.count == 1 else { return world.fail(.streamIntact, "stream \(number) is opened twice") }
        ends.append((channel, contact))
        channel.window = content.count > 1 << 20 ? Referee.largestWindow : Channel.initialCredit
        channel.onChange = { [unowned self, unowned channel, unowned contact] in
            guard !isReadDue else { return }
            isReadDue = true
            contact.daemon.after(world.dice.milliseconds(0, 100)) { [unowned self] in drain(channel) }
        }
    }

    private func write(to channel: Channel) {
        let more = content.dropFirst(written).prefix(channel.room)
        channel.write(more)
        written += more.count
        if written == content.count { channel.end() }
        // The reader's end is its receipt.
        guard channel.hasPeerEnded else { return }
        world.tally.count(.streamCompleted)
        if read != content.count { world.fail(.streamIntact, "stream \(number) is confirmed, but not read") }
    }

    private func drain(_ channel: Channel) {
        isReadDue = false
        let count = channel.incoming.count
        guard count <= channel.window else {
            return world.fail(.bounded, "stream \(number) holds \(count) bytes, which is past its window")
        }
        guard channel.incoming.isSame(as: content.dropFirst(read).prefix(count))
        else {
            return world.fail(.streamIntact, "stream \(number) has wrong bytes after \(read)")
        }
        channel.consume(count)
        read += count
        guard channel.hasPeerEnded else { return }
        if read != content.count { world.fail(.streamIntact, "stream \(number) ends early, at \(read)") }
        channel.end()
    }
}
