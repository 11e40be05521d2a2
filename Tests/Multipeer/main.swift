// An app for test_multipeer.py. It obeys the lines on its input, and prints a line for each callback.
// Usage: multipeer-app NAME SERVICE [apart] [eager] [declining] [silent] [picky] [cancelling] [once]
//     [stalling] [stalling-browser]
import MultipeerConnectivity
import MultipeerConnectivity.MCPeerID

func say(_ words: Any...) {
    FileHandle.standardOutput.write(Data((words.map { "\($0)" }.joined(separator: " ") + "\n").utf8))
}

func pattern(_ count: Int) -> Data {
    let unit = Data((0..<251).map { UInt8($0) })
    var data = Data(capacity: count + 251)
    while data.count < count { data.append(unit) }
    return data.prefix(count)
}

func word(for error: (any Error)?) -> String {
    error.map { ($0 as? MCError).map { "\($0.code)" } ?? "failed" } ?? "done"
}

final class App: NSObject, @unchecked Sendable {
    let own = MCPeerID(displayName: CommandLine.arguments[1])
    let traits = Set(CommandLine.arguments.dropFirst(3))
    lazy var advertiser = MCNearbyServiceAdvertiser(
        peer: own, discoveryInfo: ["of": own.displayName], serviceType: CommandLine.arguments[2])
    lazy var browser = MCNearbyServiceBrowser(peer: own, serviceType: CommandLine.arguments[2])
    private let lock = NSRecursiveLock()
    /// With the trait `stalling`, the first resource holds up the delegate until the command `resume`.
    /// With `stalling-browser`, the first peer that is found does.
    private let resumed = DispatchSemaphore(value: 0)
    private var peers: [String: MCPeerID] = [:]
    private var sessions: [String: MCSession] = [:]
    private var lastProgress: Progress?
    /// It does not keep them alive, which is left to their run loop.
    private var streams: [ObjectIdentifier: Data] = [:]

    func session(for name: String) -> MCSession {
        lock.withLock {
            let key = traits.contains("apart") ? name : ""
            let session =
                sessions[key]
                ?? MCSession(
                    peer: own, securityIdentity: [Data(own.displayName.utf8)], encryptionPreference: .optional
                )
            session.delegate = self
            sessions[key] = session
            return session
        }
    }

    func obey(_ words: [String]) throws {
        let (verb, name, rest) = (words[0], words.dropFirst().first ?? "", Array(words.dropFirst(2)))
        let (session, peer) = (session(for: name), lock.withLock { peers[name] } ?? own)
        switch verb {
        case "invite":
            browser.invitePeer(
                peer, to: session, withContext: Data("hi".utf8), timeout: Double(rest.first ?? "") ?? 0)
        case "send":
            for size in rest { try session.send(pattern(Int(size) ?? 0), toPeers: [peer], with: .reliable) }
        case "toss": try session.send(pattern(100), toPeers: [peer], with: .unreliable)
        case "disconnect": session.disconnect()
        case "members":
            say("members", session.connectedPeers.map(\.displayName).sorted().joined(separator: ","))
        case "start":
            advertiser.startAdvertisingPeer()
            browser.startBrowsingForPeers()
        case "hide": advertiser.stopAdvertisingPeer()
        case "resource":
            let progress = session.sendResource(
                at: URL(fileURLWithPath: rest[0]), withName: "../name", toPeer: peer
            ) { error in
                if let error { say("because", error.localizedDescription) }
                say("sent", word(for: error))
            }
            lock.withLock { lastProgress = progress }
            if rest.count > 1 { progress?.cancel() }
        case "progress":
            guard let progress = lock.withLock({ lastProgress }) else { return say("progress none") }
            say("progress", progress.isCancelled ? "cancelled" : progress.isFinished ? "finished" : "running")
        case "long-names":
            let name = String(repeating: "n", count: 60_000)
            for _ in 0..<(Int(rest[1]) ?? 0) {
                _ = session.sendResource(at: URL(fileURLWithPath: rest[0]), withName: name, toPeer: peer) {
                    say("sent", word(for: $0))
                }
            }
        case "resume": resumed.signal()
        case "stream":
            let stream = try session.startStream(withName: "pipe", toPeer: peer)
            lock.withLock { streams[ObjectIdentifier(stream)] = pattern(Int(rest[0]) ?? 0) }
            run(stream)
        case "offer":
            session.nearbyConnectionData(forPeer: peer) { data, _ in
                say("offer", data?.base64EncodedString() ?? "")
            }
        case "connect":
            session.connectPeer(peer, withNearbyConnectionData: Data(base64Encoded: rest[0]) ?? Data())
        case "archive":
            let data = NSKeyedArchiver.archivedData(withRootObject: peer)
            let copy = try NSKeyedUnarchiver.unarchivedObject(ofClass: MCPeerID.self, from: data)
            let isSame =
                copy == peer && data == NSKeyedArchiver.archivedData(withRootObject: peer)
                && peer != MCPeerID(displayName: name)
            say("archive", isSame, peer.hashValue)
        default: say("unknown")
        }
    }

    private func run(_ stream: Stream) {
        stream.delegate = self
        stream.schedule(in: .main, forMode: .default)
        stream.open()
    }
}

extension App {
    private func waitForResume() {
        resumed.wait()
        resumed.signal()
    }
}

extension App: MCNearbyServiceAdvertiserDelegate, MCNearbyServiceBrowserDelegate {
    func advertiser(
        _ advertiser: MCNearbyServiceAdvertiser, didReceiveInvitationFromPeer peerID: MCPeerID,
        withContext context: Data?,
        invitationHandler: @escaping (Bool, MCSession?) -> Void
    ) {
        say("invited", peerID.displayName, String(decoding: context ?? Data(), as: UTF8.self))
        if traits.contains("once") { advertiser.stopAdvertisingPeer() }
        if !traits.contains("silent") {
            invitationHandler(!traits.contains("declining"), session(for: peerID.displayName))
        }
    }

    func advertiser(_ advertiser: MCNearbyServiceAdvertiser, didNotStartAdvertisingPeer error: any Error) {
        say("unadvertised", word(for: error), error.localizedDescription)
    }

    func browser(
        _ browser: MCNearbyServiceBrowser, foundPeer peerID: MCPeerID,
        withDiscoveryInfo info: [String: String]?
    ) {
        lock.withLock { peers[peerID.displayName] = peerID }
        say("found", peerID.displayName, info?["of"] ?? "")
        if traits.contains("stalling-browser") { waitForResume() }
        if traits.contains("eager") {
            browser.invitePeer(peerID, to: session(for: peerID.displayName), withContext: nil, timeout: 0)
        }
    }

    func browser(_ browser: MCNearbyServiceBrowser, lostPeer peerID: MCPeerID) {
        say("lost", peerID.displayName)
    }

    func browser(_ browser: MCNearbyServiceBrowser, didNotStartBrowsingForPeers error: any Error) {
        say("blind", word(for: error))
    }
}

extension App: MCSessionDelegate, StreamDelegate {
    func session(_ session: MCSession, peer peerID: MCPeerID, didChange state: MCSessionState) {
        say(state, peerID.displayName)
    }

    func session(_ session: MCSession, didReceive data: Data, fromPeer peerID: MCPeerID) {
        say("data", peerID.displayName, data.count, data == pattern(data.count))
    }

    func session(
        _ session: MCSession, didReceive stream: InputStream, withName streamName: String,
        fromPeer peerID: MCPeerID
    ) {
        lock.withLock { streams[ObjectIdentifier(stream)] = Data() }
        run(stream)
    }

    func session(
        _ session: MCSession, didStartReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, with progress: Progress
    ) {
        lock.withLock { lastProgress = progress }
        say("receiving", resourceName.prefix(20), progress.totalUnitCount)
        if traits.contains("stalling") { waitForResume() }
        if traits.contains("cancelling") { progress.cancel() }
    }

    func session(
        _ session: MCSession, didFinishReceivingResourceWithName resourceName: String,
        fromPeer peerID: MCPeerID, at localURL: URL?,
        withError error: (any Error)?
    ) {
        let data = localURL.flatMap { try? Data(contentsOf: $0) }
        say("received", word(for: error), data.map { $0 == pattern($0.count) ? $0.count : -1 } ?? 0)
    }

    func session(
        _ session: MCSession, didReceiveCertificate certificate: [Any]?, fromPeer peerID: MCPeerID,
        certificateHandler: @escaping (Bool) -> Void
    ) {
        if traits.contains("picky") {
            say("certificate", String(decoding: certificate?.first as? Data ?? Data(), as: UTF8.self))
        }
        certificateHandler(!traits.contains("picky"))
    }

    func stream(_ stream: Stream, handle event: Stream.Event) {
        lock.withLock {
            guard let data = streams[ObjectIdentifier(stream)] else { return }
            if let input = stream as? InputStream, event == .hasBytesAvailable {
                var buffer = [UInt8](repeating: 0, count: 50_000)
                let count = input.read(&buffer, maxLength: buffer.count)
                streams[ObjectIdentifier(stream)] = data + buffer.prefix(max(0, count))
            } else if let output = stream as? OutputStream, event == .hasSpaceAvailable {
                guard !data.isEmpty else { return output.close() }
                let part = [UInt8](data.prefix(100_000))
                streams[ObjectIdentifier(stream)] = data.dropFirst(
                    max(0, output.write(part, maxLength: part.count)))
            } else if event == .endEncountered {
                say("streamed", data.count, data == pattern(data.count))
            }
        }
    }
}

let app = App()
app.advertiser.delegate = app
app.browser.delegate = app
app.advertiser.startAdvertisingPeer()
app.browser.startBrowsingForPeers()
Thread.detachNewThread { [app] in
    while let line = readLine() {
        do { try app.obey(line.split(separator: " ").map(String.init)) } catch {
            say("threw", word(for: error))
        }
    }
    exit(0)
}
RunLoop.main.add(Timer(fire: .distantFuture, interval: 0, repeats: false) { _ in }, forMode: .default)
RunLoop.main.run()
