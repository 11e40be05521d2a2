import ControlProtocol

extension Client {
    /// All the pages of `share.list`.
    package func listShares(named name: String?) throws(CallFailure) -> [Received<ShareSummary>] {
        var shares: [Received<ShareSummary>] = []
        var paging = Paging(after: "")
        while paging.hasMore {
            let page = try call(Methods.shareList) {
                $0.name = name
                $0.after = paging.after
            }
            shares += try paging.take(page)
        }
        return shares
    }
}
