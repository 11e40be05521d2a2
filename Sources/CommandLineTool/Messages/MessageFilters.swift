/// Options that `inbox` and `watch` share.
extension Option {
    static let after = Option(
        name: "after", value: ("SEQ", .number), summary: "Start after this message of the inbox; 0 is all")
    static let from = Option(name: "from", value: ("PEER", .peer), summary: "Only from this peer")

    static func topicFilter(_ repetition: Repetition) -> Option {
        Option(
            name: "topic", value: ("TOPIC", .topicFilter), repetition: repetition,
            summary: "Only this topic; * matches any one level, or at the end any ending")
    }
}
