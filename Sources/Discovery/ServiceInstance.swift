import Model

/// One result of a scan. Its text comes from strangers, unescaped.
package struct ServiceInstance: Hashable, Sendable {
    package let instance: String
    /// Such as `_ipp._tcp`.
    package let type: String
    /// Such as `printer.local`.
    package let host: String
    package let port: UInt16
    /// Empty until an address is known.
    package let endpoints: [Endpoint]
    package let txt: [[UInt8]]
}

extension ServiceInstance {
    /// Lists each instance once, however many of `caches` hold it.
    static func merged(from caches: [InstanceCache]) -> [ServiceInstance] {
        let sightings = caches.flatMap { cache in
            cache.instances.values.filter { $0.leavesAt == nil }.map {
                (interface: cache.interface, seen: $0)
            }
        }
        return Dictionary(grouping: sightings, by: \.seen.name).compactMap { name, group in
            let services = group.compactMap(\.seen.service)
            guard let service = services.max(by: { $0.received < $1.received })?.value else { return nil }
            let text = group.compactMap(\.seen.text).max { $0.received < $1.received }?.value ?? []
            let endpoints = group.flatMap { interface, seen in
                seen.addresses.map { Endpoint(address: $0.value, port: service.port, scope: interface) }
            }
            return ServiceInstance(
                instance: name.firstLabel, type: name.labels[1...2].joined(separator: ".").lowercased(),
                host: service.host.labels.joined(separator: "."), port: service.port,
                endpoints: endpoints.bestFirst,
                txt: text.textAttributes.map { Array($0) })
        }
        .sorted { ($0.type, $0.instance) < ($1.type, $1.instance) }
    }
}
