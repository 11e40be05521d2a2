internal import ControlClient
internal import ControlProtocol
internal import Model

/// What to do about the symbolic links and special files in a folder, which cannot be sent as they are.
/// With neither option, they fail the send before any of it has left.
public struct PeerLinkHandling: OptionSet, Hashable, Sendable {
    public let rawValue: Int

    /// Sends what a link leads to.
    public static let follow = Self(rawValue: 1)
    /// Leaves out special files, and links that are not followed or cannot be.
    public static let skip = Self(rawValue: 2)

    public init(rawValue: Int) { self.rawValue = rawValue }
}

extension PeerClient {
    /// Sends a file or a folder, and returns once every recipient has it on disk, whole and verified.
    ///
    /// A recipient whose guest we are must accept it first. An interrupted transfer resumes by itself.
    /// Cancelling stops it, unless it has been queued.
    ///
    /// - Parameters:
    ///   - name: What to call it there. By default, the last part of `path`.
    ///   - topic: Of the message that announces it in the recipient's inbox.
    ///   - delivery: `stored` or `queued`.
    ///   - timeout: How long a recipient may be out of reach: 30 s by default.
    ///   - progress: Told of each recipient's transfer as it changes. It must not block.
    @discardableResult
    public func sendFile(
        at path: String, to destination: some PeerDestination, name: String? = nil, topic: String = "",
        delivery: PeerDelivery = .stored, links: PeerLinkHandling = [], timeout: Duration? = nil,
        progress: (@Sendable (PeerTransfer) -> Void)? = nil
    ) async throws(PeerError) -> PeerReceipt {
        guard delivery.kind == .stored else {
            throw PeerError(code: .invalidParams, message: "a file's delivery is stored or queued")
        }
        var parameters = FileSendParameters()
        parameters.recipients = try destination.recipients.parameters
        parameters.topic = Topic(unchecked: topic)
        parameters.isQueued = delivery.isQueued
        parameters.ttl = delivery.ttl?.parameter
        parameters.timeout = timeout?.timeoutParameter
        parameters.wantsProgress = progress != nil
        let connection = AsyncConnection(to: address) { event in
            if let transfer = try? TransferSummary(fields: event) { progress?(PeerTransfer(transfer)) }
        }
        let upload = try await Upload(of: path, name: name, links: links, over: connection)
        var receipt = PeerReceipt(try await upload.run(parameters))
        receipt.skipped = upload.source.skipped
        return receipt
    }

    /// The files and folders that have arrived and not been removed.
    public func receivedFiles() async throws(PeerError) -> [PeerFile] { try await receivedFiles(topics: []) }

    /// Those of the received files that have one of `topics`, unless that is empty, and come from `sender`.
    public func receivedFiles(topics: [String] = [], from sender: String? = nil) async throws(PeerError)
        -> [PeerFile]
    {
        var files: [PeerFile] = []
        var paging = FilePaging()
        while true {
            let page: FilesReply
            do {
                page = try await perform(Methods.fileList) {
                    $0.topics = topics
                    $0.from = sender
                    $0.after = paging.after
                }
            } catch {
                guard error.code == .invalidParams, paging.startAgain() else { throw error }
                files = []
                continue
            }
            files += page.files.map {
                PeerFile(
                    pathBytes: $0.path, senderID: $0.from.description, isFolder: $0.isFolder,
                    topic: $0.topic ?? "", seq: $0.seq)
            }
            try translating { try paging.advance(past: page) }
            if paging.after == nil { return files }
        }
    }

    /// Deletes a received file or folder, and never a later one that has taken its name.
    public func remove(_ file: PeerFile) async throws(PeerError) {
        try await perform(Methods.fileRemove) {
            $0.from = file.senderID
            $0.name = file.nameBytes
            // A daemon that does not say what a file is does not take `seq` either.
            $0.seq = file.isFolder == nil ? nil : file.seq
        }
    }

    /// Stops a transfer, in either direction, by its ID. It fails with ``PeerError/Code/tooLate`` if the file
    /// may arrive all the same.
    public func cancelTransfer(_ id: String) async throws(PeerError) {
        try await perform(Methods.transferCancel) { $0.id = id }
    }
}
