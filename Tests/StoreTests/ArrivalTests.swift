import Model
import Store
import Testing

struct ArrivalTests {
    private let scratch: Scratch

    init() throws { scratch = try Scratch() }

    private func arrival(_ counter: UInt64, named name: String = "a") throws -> Arrival {
        let name = try FileName(Array(name.utf8))
        return Arrival(
            sender: try sender(1), id: MessageID(run: Nonce(7), counter: counter), topic: try Topic("logs"),
            isFolder: true, sentName: name, directory: "/received", token: Nonce(counter), name: name)
    }

    private func announce(_ arrival: Arrival) throws {
        _ = try scratch.store.inbox.announce(
            arrival, limit: Scratch.limit, time: Timestamp(unixMilliseconds: 5))
    }

    @Test func aReservationOutlivesARestartAndHasNoMessageUntilItIsAnnounced() throws {
        let arrival = try arrival(1)
        #expect(try scratch.store.inbox.reserve(arrival, limit: Scratch.limit).accepted == [1])
        try scratch.reopen()
        #expect(try scratch.store.received.arrivals().map(\.path) == [arrival.path])
        #expect(try scratch.page().messages.isEmpty)

        try announce(arrival)
        #expect(try scratch.store.received.arrivals().isEmpty)
        #expect(
            try scratch.page().messages.map(\.message.file) == [.init(path: arrival.path, isFolder: true)])
    }

    @Test func announcingAgainAddsNoSecondMessage() throws {
        try announce(arrival(1))
        try announce(arrival(1))
        #expect(try scratch.page().messages.count == 1)
    }

    @Test func nothingIsReservedWithoutRoomForItsMessage() throws {
        #expect(try scratch.store.inbox.reserve(arrival(1), limit: 10).accepted == [0])
        #expect(try scratch.store.received.arrivals().isEmpty)
    }

    @Test func aMessageSaysWhenItsFileHasGoneOrAnotherHasItsName() throws {
        for (counter, name) in [(1, "a"), (2, "b"), (3, "a")] as [(UInt64, String)] {
            try announce(arrival(counter, named: name))
        }
        try scratch.store.received.forget([2])
        #expect(try scratch.page().messages.map(\.message.file?.isGone) == [true, true, false])
    }
}
