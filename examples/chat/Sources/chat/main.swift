import MultipeerConnectivity

/// The same peer on each run, so that the others know it again.
func savedPeer(named name: String) throws -> MCPeerID {
    let file = URL(fileURLWithPath: "\(name).peer")
    if let data = try? Data(contentsOf: file),
        let peer = try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: data)
    {
        return peer
    }
    let peer = MCPeerID(displayName: name)
    try NSKeyedArchiver.archivedData(withRootObject: peer, requiringSecureCoding: true).write(to: file)
    return peer
}

guard CommandLine.arguments.count == 2 else {
    show("usage: chat NAME; then type lines, or /picture PATH")
    exit(2)
}
let chat = Chat(as: try savedPeer(named: CommandLine.arguments[1]))
while let line = readLine() {
    if line.hasPrefix("/picture ") {
        chat.send(picture: URL(fileURLWithPath: String(line.dropFirst("/picture ".count))))
    } else {
        do { try chat.say(line) } catch { show("* \(error.localizedDescription)") }
    }
}
