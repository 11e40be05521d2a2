import ControlProtocol
import Mesh
import Model
import Runtime
import Store
import Values

/// The methods that set and list values, and the events that tell of them.
package final class ValueMethods: MethodGroup {
    /// A page fits one line even if every byte of it is escaped as six.
    private static let pageBytes = 1 << 20

    package let context: MethodContext
    private let values: ValueService
    /// The connections that will release their values when they close.
    private var holders: Set<Int> = []

    package init(_ values: ValueService, _ context: MethodContext) {
        self.values = values
        self.context = context
        context.events.onSubscribe = { [loop = context.runtime.loop] subscription, connection in
            guard subscription.types.contains(where: \.isOfValues) else { return }
            subscription.findWriters = values.writers(fitting:)
            _ = ValueFeed(for: subscription, on: connection, values: values, loop: loop)
        }
    }

    package func register(with router: Router) {
        router.on(Methods.valueSet, set)
        router.on(Methods.valueUnset, unset)
        router.on(Methods.valueList, list)
    }

    package func measure(in metrics: inout Metrics) {
        metrics.add(
            "values", "Values that are known here, of all writers",
            [("lasting", values.lastingCount), ("held", values.heldCount)].map { (["kind": $0], $1) })
        metrics.add("values_bytes", "What the lasting values take on disk", values.storedBytes)
    }

    package var hints: [Finding] {
        values.lastingCount + values.heldCount == 0 ? [] : Finding.oldReleases(lacking: .values, in: roster)
    }

    package func forget(_ peer: PeerID, completion: @escaping (Forgetting) -> Void) {
        values.forget(peer) { completion($0.map(Result.failure) ?? .success { _ in }) }
    }

    private func set(_ parameters: ValueSetParameters, _ call: Call<ValueSetReply>) throws {
        let key = try Topic(key: parameters.key)
        try call.user.require(.set, on: key.text)
        guard parameters.isHeld || !parameters.isForGuests else {
            throw PeerError.invalid("only a held value can be given to \"guests\"")
        }
        try checkSize(
            of: parameters.body, called: parameters.isForGuests ? "value for guests" : "value",
            limit: parameters.isForGuests ? Limits.guestValueBytes : Limits.valueBytes)
        let reply = { (result: Result<Int64, ValueFailure>) in
            call.finish(result) { version in ValueSetReply { $0.version = version } }
        }
        guard parameters.isHeld else { return values.write(key, body: parameters.body, completion: reply) }
        guard let connection = call.connection else { return }
        if case let client = connection.number, holders.insert(client).inserted {
            connection.isListening = true
            connection.close(unless: { [values, user = call.user] in
                values.keys(heldBy: client).allSatisfy { user.may(.set, on: $0.text) }
            })
            connection.whenClosed { [self] in
                holders.remove(client)
                values.releaseAll(of: client)
            }
        }
        values.hold(
            key, body: parameters.body, isForGuests: parameters.isForGuests, for: connection.number,
            completion: reply)
    }

    private func unset(_ parameters: ValueUnsetParameters, _ call: Call<NoMembers>) throws {
        let key = try Topic(key: parameters.key)
        try call.user.require(.set, on: key.text)
        let client = call.connection?.number ?? 0
        guard parameters.isHeld ?? values.isHeld(key, by: client) else {
            return values.write(key, body: nil) { call.finish($0) { _ in NoMembers() } }
        }
        values.release(key, of: client)
        call.reply()
    }

    private func list(_ parameters: ValueListParameters, _ call: Call<ValuesReply>) throws {
        var filter = try MessageFilter(topics: parameters.keys, readBy: call.user)
        filter.senders = try parameters.from.map { [try writer(named: $0, otherwise: values.writers)] }
        let bytes = claimPage(upTo: Self.pageBytes, for: call)
        let listing = values.listing(
            ValueSelection(filter: filter, allowsGuests: parameters.allowsGuests), after: parameters.after,
            maxBytes: bytes)
        listing.isNewestOnly = parameters.isNewestOnly
        listing.limit = parameters.limit ?? .max
        call.holdConnection()
        listing.fill {
            call.connection != nil
        } completion: { [values] result in
            call.finish(result) { page in
                ValuesReply {
                    $0.values = page.values.map(values.summary)
                    $0.hasMore = page.hasMore
                    $0.next = page.next
                }
            }
        }
    }
}

extension MethodGroup {
    /// A peer's name counts first. Otherwise it may be our own, or that of a writer whom we have never met.
    func writer(named query: String, otherwise writers: (String) -> [PeerID]) throws(ReachFailure) -> PeerID {
        if case .failure(.unknownName) = lookup.fit(query), case let ids = writers(query),
            !ids.isEmpty
        {
            guard ids.count == 1 else { throw .ambiguous(query, among: ids) }
            return ids[0]
        }
        return try lookup.id(of: query)
    }
}
