import ControlProtocol
import Discovery
import Model
import Systemd

/// `discovery.scan`: whatever advertises a service type, peerd or not.
final class ScanMethods: MethodGroup {
    private static let maxScans = 16

    let services: Services
    private var scans = 0

    init(_ services: Services) { self.services = services }

    func register(with router: Router) { router.on(.discoveryScan, scan) }

    private func scan(_ call: Call) throws {
        let service = try call.params.optional("service").map(Self.serviceType) ?? node.settings.service
        let timeout = try call.timeout(default: .seconds(3))
        guard scans < Self.maxScans else { throw PeerError(.busy, "\(scans) scans are under way already") }
        scans += 1
        let scan = services.discovery.scan(service)
        let timer = Timer(on: node.loop) { [self] in call.reply(["instances": scan.results().map(describe)]) }
        timer.fire(after: timeout)
        call.atEnd { [self] in
            timer.fire(at: nil)
            scan.stop()
            scans -= 1
        }
    }

    /// Takes `foo`, and `_foo._tcp` as other tools write it.
    private static func serviceType(_ text: String) throws(PeerError) -> ServiceType {
        let labels = text.split(separator: ".")
        let isFull = labels.count > 1 && ["_tcp", "_udp"].contains(labels[1].lowercased())
        let name = isFull ? String(labels[0]) : text
        return try ServiceType(name.hasPrefix("_") ? String(name.dropFirst()) : name)
    }

    private func describe(_ instance: ServiceInstance) -> JSONObject {
        var txt = JSONObject()
        for text in instance.txt.prefix(256).map({ String(decoding: $0, as: UTF8.self) }) {
            let (key, value) = text.cut(at: "=") ?? (text, "")
            if !key.isEmpty, txt[key] == nil { txt.append(key, .string(value)) }
        }
        let value = { (key: String) in txt.members.first { $0.key.lowercased() == key }?.value }
        let isPeerd = value("_v") != nil && PeerID(instance.instance) != nil
        let isMultipeer =
            value("_d") != nil && instance.instance.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) }
        return [
            "instance": instance.instance, "type": instance.type, "host": instance.host,
            "port": Int(instance.port),
            "addresses": instance.endpoints.map(node.interfaces.text),
            "name": value(isPeerd ? "_n" : "_d") ?? .string(instance.instance),
            "kind": isPeerd ? "peerd" : isMultipeer ? "multipeer" : "other", "txt": txt,
        ]
    }
}
