extension Peer {
    /// `items` says what was queued for this member before its removal, such as `messages`.
    package func logDropped(_ count: Int, queued items: String) {
        log(
            .info,
            "queued \(items) dropped for the removed member \(label): \(count); "
                + "any that had already left may have arrived")
    }
}
