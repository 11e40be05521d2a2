import ControlProtocol

extension Client {
    /// All the pages of `share.list`.
    package func listShares(named name: String?) throws(CallFailure) -> [Received<ShareSummary>] {
        var shares: [Received<ShareSummary>] = []
        var page = SharesReply()
        repeat {
            let reply = try call(Methods.shareList) { [after = page.next] in
                $0.name = name
                $0.after = after
            }
            page = try reply.value
            shares += try reply.items
        } while page.hasMore
        return shares
    }
}
