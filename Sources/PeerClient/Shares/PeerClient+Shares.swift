internal import ControlClient
internal import ControlProtocol
internal import Linux
internal import Model

extension PeerClient {
    /// Publishes a folder as the share's next version, and returns once this machine's daemon has it.
    ///
    /// - Parameters:
    ///   - checkingAll: Read every file, even one whose size and time are as before.
    ///   - skippingLinks: Leave out special files, and links that may lead out of the folder.
    ///     The result's ``PeerShare/skipped`` names them.
    @discardableResult
    public func share(_ name: String, folder: String, checkingAll: Bool = false, skippingLinks: Bool = false)
        async throws(PeerError) -> PeerShare
    {
        let path = try FilePath(checking: folder, failingWith: .unsendable)
        return try await converse { daemon in
            let publisher = try FolderPublisher(
                path, skipsLinks: skippingLinks, skipOption: "skippingLinks: true")
            let reply = try publisher.publish(as: name, checksAll: checkingAll, on: daemon)
            var share = PeerShare(try reply.value.share)
            share.skipped = publisher.skipped
            return share
        }
    }

    /// Waits until the recipients' mirrors have this machine's newest version. With no `timeout`,
    /// that may be for ever.
    public func waitUntilMirrored(
        _ name: String, by recipients: some PeerDestination, timeout: Duration? = nil
    ) async throws(PeerError) {
        let parameters = try recipients.recipients.parameters
        try await perform(Methods.shareWait) {
            $0.name = name
            $0.recipients = parameters
            $0.timeout = timeout?.timeoutParameter
        }
    }

    /// Makes a folder the newest version of a share, in one step. To keep it so, call this again at each
    /// event of the type `share.changed`.
    ///
    /// - Parameters:
    ///   - timeout: How long the fetch may get no further.
    ///   - onNote: Given a sentence for the user if files that were added to the folder could not stay in it.
    ///     It says where they are now, and comes even if the call then fails.
    /// - Returns: The version, and whether the folder has changed.
    @discardableResult
    public func mirror(
        _ name: String, into folder: String, from publisher: String? = nil, timeout: Duration? = nil,
        onNote: (@Sendable (String) -> Void)? = nil
    )
        async throws(PeerError) -> (share: PeerShare, hasChanged: Bool)
    {
        let path = try FilePath(checking: folder, failingWith: .invalidParams)
        return try await converse { daemon in
            let mirror = try FolderMirror(path)
            defer { for note in mirror.notes { onNote?(note) } }
            try mirror.prepare()
            let outcome = try mirror.update(
                to: name, from: publisher, timeout: timeout?.timeoutParameter, on: daemon)
            try mirror.acknowledge()
            return (PeerShare(try outcome.share.value.share), outcome.hasChanged)
        }
    }

    /// Withdraws this machine's version, or frees its copy of another's. No folder is touched.
    public func unshare(_ name: String) async throws(PeerError) {
        try await perform(Methods.shareRemove) { $0.name = name }
    }

    /// By name, and the newest of a name first.
    public func shares(named name: String? = nil) async throws(PeerError) -> [PeerShare] {
        let connection = AsyncConnection(to: address)
        var shares: [PeerShare] = []
        var paging = Paging(after: "")
        while paging.hasMore {
            let call = Call(Methods.shareList) {
                $0.name = name
                $0.after = paging.after
            }
            let page = Received<SharesReply>(try await connection.call(call))
            shares += try translating { try paging.take(page).map { PeerShare(try $0.value) } }
        }
        return shares
    }

    private func converse<Value: Sendable>(_ work: @escaping @Sendable (ShareConversation) throws -> Value)
        async throws(PeerError) -> Value
    {
        let stop = try translating { try EventCounter(isBlocking: false) }
        // A cancelled task returns at once, and this then ends its thread.
        defer { stop.increment() }
        return try await onOwnThread { [socketPath, patience = address.patience] in
            let client = try Client(socket: socketPath, replyTimeout: patience)
            return try work(ShareConversation(client, stop: stop.descriptor, patience: patience))
        }
    }
}
