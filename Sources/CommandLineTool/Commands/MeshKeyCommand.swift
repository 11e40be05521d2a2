import ControlProtocol
import Model

extension Command {
    static let meshKey = Command(
        name: "mesh-key", summary: "Print a new mesh key",
        details: "Peers whose MeshKeyFile= holds the same key trust each other, so keep it secret. "
            + "This needs no daemon, and changes nothing.",
        examples: ["peerctl mesh-key > mesh.key"],
        run: { context in
            let key = MeshKey.random().text
            try context.show(["key": key]) { [key] }
        })
}
