import ControlProtocol
import Discovery
import Mesh
import Model

/// `discovery.scan`: whatever advertises a service type, peerd or not.
final class ScanMethods: MethodGroup {
    private static let maxScans = 16

    let context: MethodContext
    private var scans = 0

    init(_ context: MethodContext) { self.context = context }

    func register(with router: Router) { router.on(Methods.discoveryScan, scan) }

    private func scan(_ parameters: ScanParameters, _ call: Call<ScanReply>) throws {
        let service = try parameters.service.map(Self.serviceType) ?? runtime.settings.service
        guard scans < Self.maxScans else { throw PeerError(.busy, "\(scans) scans are under way already") }
        scans += 1
        let scan = mesh.discovery.scan(service)
        call.schedule(at: runtime.now + (parameters.timeout ?? .seconds(3)), on: runtime.loop) { [self] in
            call.reply { $0.instances = scan.results().map(describe) }
        }
        call.atEnd { [self] in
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

    private func describe(_ instance: ServiceInstance) -> ScanReply.Instance {
        var txt = JSONObject()
        for text in instance.txt.prefix(256).map({ String(decoding: $0, as: UTF8.self) }) {
            let (key, value) = text.cut(at: "=") ?? (text, "")
            if !key.isEmpty, txt[key] == nil { txt.append(key, .string(value)) }
        }
        let value = { (key: String) in
            txt.members.first { $0.key.lowercased() == key }.flatMap { try? String(json: $0.value) }
        }
        let isPeerd = value("_v") != nil && PeerID(instance.instance) != nil
        let isMultipeer =
            value("_d") != nil && instance.instance.allSatisfy { $0.isASCII && ($0.isLetter || $0.isNumber) }
        return ScanReply.Instance {
            $0.instance = instance.instance
            $0.type = instance.type
            $0.host = instance.host
            $0.port = Int(instance.port)
            $0.addresses = instance.endpoints.map(mesh.localPeer.interfaces.text)
            $0.name = value(isPeerd ? "_n" : "_d") ?? instance.instance
            $0.kind = isPeerd ? .peerd : isMultipeer ? .multipeer : .other
            $0.txt = ScanReply.Text(fields: txt)
        }
    }
}
