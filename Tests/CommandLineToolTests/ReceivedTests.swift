import ControlClient
import ControlProtocol
import Model
import Testing

struct ReceivedTests {
    private func page(count: Int, next: Int, hasMore: Bool) -> Received<Page<QueuedMessage>> {
        Received([
            "messages": [JSONObject](repeating: ["later": 1], count: count), "more": hasMore, "next": next,
        ])
    }

    @Test(
        arguments: [(nil, true, true), (nil, false, false), (3, true, true), (2, true, false)]
            as [(Int?, Bool, Bool)])
    func pagingStopsAtTheLimitOrTheEnd(limit: Int?, daemonHasMore: Bool, goesOn: Bool) throws {
        var paging = Paging(after: 0, limit: limit)
        let messages = try paging.take(page(count: 2, next: 5, hasMore: daemonHasMore))
        #expect(messages.map(\.fields) == [["later": 1], ["later": 1]])
        #expect(paging.after == 5 && paging.hasMore == goesOn)
    }

    @Test func pagesMustAdvance() {
        var paging = Paging(after: 5)
        #expect(throws: CallFailure.self) { try paging.take(page(count: 1, next: 5, hasMore: true)) }
    }

    /// The two accented names are one text in two Unicode forms.
    @Test(arguments: [("a", "b", true), ("a", "a", false), ("b", "a", false), ("e\u{301}", "\u{E9}", true)])
    func pagesOfSharesMustAdvanceInTheOrderOfBytes(after: String, next: String, advances: Bool) {
        var paging = Paging(after: after)
        let page = SharesReply {
            $0.hasMore = true
            $0.next = next
        }
        let shares = try? paging.take(Received<SharesReply>(page.fields))
        #expect((shares != nil) == advances)
    }

    @Test(arguments: [
        (PeerError.Name.notFound, true, ReplyFallback.drop),
        (.invalidParams, true, .resendWithoutErrorOutput),
        (.invalidParams, false, .report(.busy)), (.tooLarge, true, .report(.tooLarge)),
    ])
    func aRefusedReplyHasAFallback(refusal: PeerError.Name, hasErrorOutput: Bool, fallback: ReplyFallback) {
        #expect(ReplyFallback(after: refusal, hasErrorOutput: hasErrorOutput) == fallback)
    }
}
