import ControlProtocol
import Model

extension Command {
    static let meshKey = Command(
        name: "mesh-key", summary: "Print a new mesh key",
        details:
            "Peers that hold the same key trust each other, so keep it secret. The service reads it from "
            + "/etc/credstore/peerd.mesh-key, and any other daemon from MeshKeyFile=. "
            + "This needs no daemon, and changes nothing.",
        examples: ["umask 077 && peerctl mesh-key > mesh.key"],
        run: { context in
            let key = MeshKey.random().text
            try context.show(["key": key]) { [key] }
        })
}
