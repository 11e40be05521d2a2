import Blocks
import Model
import Store
import Values

/// A version that somebody has published.
package struct ShareRelease {
    package let publisher: PeerID
    /// It passes all that its publisher had seen under this name.
    package let number: Int64
    package let version: ShareVersion
    package let time: Timestamp
}

/// What a machine has said that its mirror has.
package struct MirrorReport {
    package let machine: PeerID
    package let publisher: PeerID
    package let number: Int64
    package let versionID: [UInt8]
    package let time: Timestamp

    package func shows(_ release: ShareRelease) -> Bool {
        versionID == release.version.id && number >= release.number
    }
}

/// The lasting values that shares are made of.
package struct Catalogue {
    let values: ValueService

    /// The share that a key of the daemon's own is about.
    static func name(of key: Topic) -> (name: Label, isRelease: Bool)? {
        guard let parts = ShareKey(key), let name = try? Label(parts.name) else { return nil }
        return (name, parts.kind == .release)
    }

    /// One for each publisher, and the newest first.
    package func releases(of name: Label, completion: @escaping (Result<[ShareRelease], StoreError>) -> Void)
    {
        values.readOwn(ShareKey.Kind.release.key(for: name)) { result in
            completion(
                result.map { values in
                    values.compactMap { value in
                        (try? ShareVersion(value.body)).map {
                            ShareRelease(
                                publisher: value.writer, number: value.version, version: $0, time: value.time)
                        }
                    }.sorted { ($0.number, $0.publisher) > ($1.number, $1.publisher) }
                })
        }
    }

    package func reports(of name: Label, completion: @escaping (Result<[MirrorReport], StoreError>) -> Void) {
        values.readOwn(ShareKey.Kind.report.key(for: name)) { result in
            completion(result.map { $0.compactMap(Self.report) })
        }
    }

    /// The first name after `after` under which something is published. Nil if there is none.
    package func nextName(after: String, completion: @escaping (Result<String?, StoreError>) -> Void) {
        let prefix = ShareKey.Kind.release.prefix
        values.nextOwnKey(startingWith: prefix, after: prefix + after) { result in
            completion(result.map { key in key.flatMap { ShareKey($0)?.name } })
        }
    }

    /// Nil withdraws ours. `completion` gets the release's number.
    func publish(
        _ version: ShareVersion?, as name: Label, completion: @escaping (Result<Int64, ValueFailure>) -> Void
    ) {
        values.write(ShareKey.Kind.release.key(for: name), body: version?.encoded, completion: completion)
    }

    /// Says that `machine`, which is this one, has the release, or with nil that it has no mirror. It
    /// writes only a change.
    func report(
        _ release: ShareRelease?, of name: Label, by machine: PeerID,
        completion: @escaping (ValueFailure?) -> Void
    ) {
        let key = ShareKey.Kind.report.key(for: name)
        let body = release.map { release in
            var body = release.publisher.bytes
            body.append(bigEndian: UInt64(release.number))
            return body + release.version.id
        }
        values.readOwn(key, of: machine) { [values] result in
            switch result {
            case .failure(let error): completion(.store(error))
            case .success(let old) where old.first?.body == body: completion(nil)
            case .success: values.write(key, body: body) { completion($0.failure) }
            }
        }
    }

    private static func report(_ value: Value) -> MirrorReport? {
        var reader = ByteReader(value.body[...])
        guard let publisher = (try? reader.bytes(PeerID.byteCount)).flatMap({ PeerID(bytes: Array($0)) }),
            let number = try? reader.uint64(), let id = try? reader.bytes(32)
        else { return nil }
        return MirrorReport(
            machine: value.writer, publisher: publisher, number: Int64(clamping: number),
            versionID: Array(id), time: value.time)
    }
}
