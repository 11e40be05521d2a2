import ControlProtocol
import Model

/// A message's body, on one line for people.
enum BodyPreview {
    static let binaryBytes = 64
    static let terminalBytes = 2000

    /// One that tells of a file shows its path instead.
    static func text(of message: ReceivedMessage, onTerminal: Bool) -> String {
        guard let file = message.file else { return text(of: message.body, onTerminal: onTerminal) }
        return
            "(\(file.isFolder == true ? "folder" : "file")\(file.isGone ? ", gone" : "")) \(file.path.escaped)"
    }

    static func text(of body: [UInt8], onTerminal: Bool) -> String {
        guard let text = String(validating: body, as: UTF8.self) else {
            return body.count <= binaryBytes ? body.escaped : "(\(body.count) bytes of binary data)"
        }
        guard onTerminal, body.count > terminalBytes else { return text.printable }
        var end = terminalBytes
        while UTF8.isContinuation(body[end]) { end -= 1 }
        return "\(body[..<end].escaped)… (\(body.count) bytes in all)"
    }
}
