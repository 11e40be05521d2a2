import Model

/// Why one side would not have a link, in words.
struct Refusal {
    /// What a call fails with.
    let name: PeerError.Name
    let advice: Advice

    var error: PeerError { PeerError(name, advice.sentence) }

    init(_ name: PeerError.Name, _ cause: String, fix: String? = nil) {
        self.name = name
        advice = Advice(cause: cause, fix: fix)
    }

    /// For the reason that a peer gave when it closed a link.
    init(_ reason: PeerError.Name, by label: String) {
        let trustUs = "run `sudo peerctl trust ID` there, with the ID that `peerctl id` prints here"
        switch reason {
        case .notTrusted:
            self.init(
                .notTrusted, "\(label) has turned this peer away as one that it does not trust", fix: trustUs)
        case .meshKeyRequired:
            self.init(
                .notTrusted, "\(label) lets in only holders of its mesh key",
                fix: "install that here, as the credential peerd.mesh-key or with MeshKeyFile=, or \(trustUs)"
            )
        case .wrongMeshKey:
            self.init(
                .notTrusted, "\(label) holds a different mesh key",
                fix: "give both machines the same key file")
        case .invitationRequired:
            self.init(.declined, "\(label) lets in only those it is asked about", fix: "use `peerctl invite`")
        case .declined: self.init(.declined, "\(label) declined the invitation")
        case .disconnected: self.init(.declined, "a user has disconnected this peer and \(label)")
        case .duplicateIdentity:
            self.init(
                reason, "\(label) is connected to another machine with our identity",
                fix: "run `sudo peerctl reset-identity`")
        case .incompatibleVersion:
            self.init(
                reason, "\(label) has no protocol version in common with us",
                fix: "upgrade the older of the two")
        case .wrongService:
            self.init(.declined, "\(label) is in another mesh", fix: "give both machines the same Service=")
        default: self.init(.peerUnreachable, "\(label) closed the link (\(reason.text))")
        }
    }
}
