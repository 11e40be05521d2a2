import ControlClient
import ControlProtocol
import Model

/// What a transfer or an offer carries.
struct FileItem: Equatable {
    let name: [UInt8]
    let isFolder: Bool
    let size: Int?

    init(_ fields: JSONObject, nameKey: String) throws(CallFailure) {
        name = try fields.bytesIfPresent(nameKey) ?? []
        isFolder = try fields.memberIfPresent("folder") ?? false
        size = try fields.memberIfPresent("size")
    }

    var shownName: String { name.escaped + (isFolder ? "/" : "") }

    /// `"photos/" (1.2 MiB)`.
    var title: String { "\"\(shownName)\" (\(size.map { Double($0).asSize } ?? "size unknown"))" }
}
