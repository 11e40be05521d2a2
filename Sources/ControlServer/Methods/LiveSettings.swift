import ControlProtocol
import Model
import Runtime
import Settings
import Store

/// Lays what users change at run time over what is configured, and keeps `runtime.settings` so.
/// A change holds until the configured value itself changes: whichever came later wins.
package final class LiveSettings {
    struct Key<Value: JSONConvertible> {
        let name: String
        let path: WritableKeyPath<Settings, Value>
        /// Otherwise it lasts only while the daemon runs.
        let isStored: Bool
    }

    package var onChange: (() -> Void)?
    /// The name that our fleet has given us, which counts before any other.
    var fleetName: DisplayName? { didSet { if fleetName != oldValue { apply() } } }

    private let runtime: Runtime
    private let storage: Storage
    private var configured: Settings
    private var overrides: [String: Override]
    private var writesUnderWay = 0
    /// What the database holds.
    private var stored: [Override]

    package init(runtime: Runtime, storage: Storage) throws(StoreError) {
        self.runtime = runtime
        self.storage = storage
        configured = runtime.settings
        stored = try storage.load { store throws(StoreError) in try store.overrides.all() }
        overrides = Dictionary(stored.map { ($0.key, $0) }) { first, _ in first }
        apply()
    }

    package func reconfigure(_ settings: Settings) {
        configured = settings
        apply()
    }

    /// Takes effect at once. If it cannot be stored, it lasts until the daemon stops.
    func set<Value>(
        _ key: Key<Value>, to value: Value, completion: @escaping (Result<Void, StoreError>) -> Void
    ) {
        overrides[key.name] = Override(
            key: key.name, configured: configured[keyPath: key.path].json.text, value: value.json.text)
        apply(completion: completion)
    }

    private func apply(completion: @escaping (Result<Void, StoreError>) -> Void = { _ in }) {
        var settings = configured
        var keep: [Override] = []
        func lay<Value>(_ key: Key<Value>) {
            guard let override = overrides[key.name],
                override.configured.hasSameBytes(as: configured[keyPath: key.path].json.text),
                !override.value.hasSameBytes(as: override.configured)
            else {
                overrides[key.name] = nil
                return
            }
            guard let value = try? Value(json: JSON(parsing: Array(override.value.utf8)[...])) else {
                runtime.log(
                    .warning, "dropped the \(key.name) that was set at run time, since it is not valid")
                overrides[key.name] = nil
                return
            }
            settings[keyPath: key.path] = value
            if key.isStored { keep.append(override) }
        }
        lay(.displayName)
        lay(.info)
        lay(.groups)
        lay(.advertises)
        lay(.browses)
        settings.name = fleetName ?? settings.name
        runtime.settings = settings
        onChange?()
        // A write that is under way may yet fail, so a change that repeats it makes one of its own.
        guard writesUnderWay > 0 || Set(keep) != Set(stored) else { return completion(.success(())) }
        writesUnderWay += 1
        storage.write { [keep] store throws(StoreError) in
            try store.overrides.replaceAll(with: keep)
        } completion: { [self, keep] in
            writesUnderWay -= 1
            if case .success = $0 { stored = keep }
            completion($0)
        }
    }
}

extension LiveSettings.Key<DisplayName> {
    static var displayName: Self { Self(name: "name", path: \.name, isStored: true) }
}

extension LiveSettings.Key<DiscoveryInfo> {
    static var info: Self { Self(name: "info", path: \.info, isStored: true) }
}

extension LiveSettings.Key<[Label]> {
    static var groups: Self { Self(name: "groups", path: \.groups, isStored: true) }
}

extension LiveSettings.Key<Bool> {
    static var advertises: Self { Self(name: "advertise", path: \.advertises, isStored: false) }
    static var browses: Self { Self(name: "browse", path: \.browses, isStored: false) }
}
