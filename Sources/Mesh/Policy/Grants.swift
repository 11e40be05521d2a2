import Model

/// The topics on which the rules let one peer or one local user do each action.
package struct Grants: Hashable, Sendable {
    /// Those of whoever no rule names.
    package static let unlimited = Grants { _ in .everything }

    package let isUnlimited: Bool
    private let scopes: [Rule.Action: TopicScope]

    init(_ rules: [Rule]) {
        self.init { action in TopicScope(rules.filter { $0.actions.contains(action) }.flatMap(\.topics)) }
    }

    private init(scope: (Rule.Action) -> TopicScope) {
        scopes = Dictionary(uniqueKeysWithValues: Rule.Action.allCases.map { ($0, scope($0)) })
        isUnlimited = scopes.values.allSatisfy(\.isEverything)
    }

    package subscript(action: Rule.Action) -> TopicScope {
        isUnlimited ? .everything : scopes[action] ?? .nothing
    }
}
