import ControlProtocol
import Linux
import Mesh
import Model
import Runtime

/// `rule.check`, which puts `Policy`'s verdict into words.
final class RuleMethods: MethodGroup {
    let context: MethodContext
    /// The name service may be on the network.
    private var names: (any Worker<Void>)?

    init(_ context: MethodContext) { self.context = context }

    func register(with router: Router) { router.on(Methods.ruleCheck, check) }

    private func check(_ parameters: RuleCheckParameters, _ call: Call<RuleCheckReply>) throws {
        let action = try Rule.Action(spelt: parameters.action)
        let topic = parameters.topic.text
        let given = parameters.who
        func answer(_ verdict: Policy.Verdict, about who: String) {
            call.reply(Self.reply(verdict, who: who, deed: action.phrase(on: topic)))
        }
        func answer(for party: Party) {
            answer(
                roster.policy.verdict(on: action, topic: topic, by: party, daemonUser: Process.user),
                about: given.printable)
        }
        func answer(forPeer id: PeerID) {
            let label = PeerLabel(id: id, name: roster.name(of: id)).description
            guard id != mesh.localPeer.id else { return answer(.privileged, about: label) }
            answer(roster.policy.verdict(on: action, topic: topic, by: roster.subject(of: id)), about: label)
        }
        guard given.utf8.count <= Limits.peerQueryBytes else {
            throw PeerError(.tooLarge, "\"who\" is too long")
        }
        guard given.contains(":") || ["member", "trusted"].contains(given) else {
            return answer(forPeer: try lookup.id(of: given))
        }
        switch try Rule.Who(given) {
        case .peer(let id): answer(forPeer: id)
        case .member: answer(for: .peer(id: nil, isTrusted: true, roles: []))
        case .role(let role): answer(for: .peer(id: nil, isTrusted: true, roles: [role]))
        case .trusted: answer(for: .peer(id: nil, isTrusted: true, roles: nil))
        case .user(let name):
            try find(given, for: call, then: answer(for:)) {
                Accounts.user(name).map { .user($0.id, groups: $0.groups) }
            }
        case .unixGroup(let name):
            try find(given, for: call, then: answer(for:)) {
                Accounts.group(name).map { .user(nil, groups: [$0]) }
            }
        }
    }

    private func find(
        _ who: String, for call: AnyCall, then answer: @escaping (Party) -> Void,
        lookUp: @escaping @Sendable () -> Party?
    ) throws {
        if names == nil { names = try runtime.loop.makeWorker(state: ()) }
        call.holdConnection()
        names?.run { _ in
            lookUp()
        } completion: { party in
            if let party {
                answer(party)
            } else {
                call.fail(PeerError(.notFound, "\(who.quoted) names nobody on this machine"))
            }
        }
    }

    private static func reply(_ verdict: Policy.Verdict, who: String, deed: String) -> RuleCheckReply {
        RuleCheckReply {
            $0.isAllowed = verdict != .noRule && verdict != .untrusted
            switch verdict {
            case .allowed(let rule, let isFleets):
                $0.rule = rule.description
                $0.reason =
                    "by \(isFleets ? "the fleet's" : "this machine's") rule Allow=\(rule.description.printable)"
            case .unnamed: $0.reason = "no rule names \(who), so none limits it"
            case .privileged: $0.reason = "rules never limit \(who)"
            case .noRule: $0.reason = "no rule of this machine allows \(who) \(deed)"
            case .untrusted: $0.reason = "\(who) is not trusted here, and rules grant no trust"
            }
        }
    }
}
