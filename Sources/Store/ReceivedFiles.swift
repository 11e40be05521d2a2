import Model

/// A whole file that is committed to arrive, from before it gets its name until it has its message.
package struct Arrival: Sendable {
    package let sender: Sender
    package let id: MessageID
    package let topic: Topic
    package let isFolder: Bool
    package let sentName: FileName
    /// The receive directory of the time, and the token that names its partial file there.
    package let directory: String
    package let token: Nonce
    /// What it is to be called. It is saved before each rename, so after a crash it is here or still partial.
    package var name: FileName

    package init(
        sender: Sender, id: MessageID, topic: Topic, isFolder: Bool, sentName: FileName, directory: String,
        token: Nonce, name: FileName
    ) {
        self.sender = sender
        self.id = id
        self.topic = topic
        self.isFolder = isFolder
        self.sentName = sentName
        self.directory = directory
        self.token = token
        self.name = name
    }

    /// The key by which the inbox knows a file that is sent again. No client can give one like it.
    package static func retryKey(for id: MessageID) -> String { "\0file \(id)" }

    package var path: [UInt8] { Array("\(directory)/\(sender.id)/".utf8) + name.bytes }

    var message: Message {
        Message(
            id: id, topic: topic, body: name.bytes, key: Self.retryKey(for: id),
            file: AnnouncedFile(path: path, isFolder: isFolder))
    }
}

/// A file in the receive directory. It is remembered for longer than its message.
package struct ReceivedFile: Sendable {
    /// Of its message. No other file has it, even one that takes the same name later.
    package let seq: Int
    package let sender: PeerID
    package let name: FileName
    package let sentName: FileName
    package let id: MessageID
    package let topic: String
    package let path: [UInt8]
}

package struct ReceivedFileTable {
    private static let columns = "seq, sender, name, sent_name, run, counter, topic, path"

    let database: Database

    /// Those that a crash or a failing disk has left unfinished.
    package func arrivals() throws(StoreError) -> [Arrival] {
        try database.rows(
            """
            SELECT sender, sender_name, trusted, run, counter, topic, folder, sent_name, directory, token, name
            FROM arrivals
            """
        ) { row throws(StoreError) in
            Arrival(
                sender: Sender(id: try row.peerID(0), name: row.text(1), isTrusted: row.bool(2)),
                id: row.messageID(run: 3, counter: 4), topic: try row.topic(5),
                isFolder: row.bool(6), sentName: try row.fileName(7), directory: row.text(8),
                token: Nonce(row.bits(9)), name: try row.fileName(10))
        }
    }

    /// Undoes a reservation. It always writes, and so also settles one whose commit was reported to fail.
    package func withdraw(_ arrival: Arrival) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            try save(arrival)
            try delete(arrival)
        }
    }

    /// Whether the name is that of an arrival which has no message yet.
    package func isArriving(_ name: FileName, from sender: PeerID) throws(StoreError) -> Bool {
        try database.integer(
            "SELECT 1 FROM arrivals WHERE sender = ? AND name = ?", .blob(sender.bytes), .blob(name.bytes))
            != nil
    }

    package func file(named name: FileName, from sender: PeerID) throws(StoreError) -> ReceivedFile? {
        try database.rows(
            "SELECT \(Self.columns) FROM received_files WHERE sender = ? AND name = ?", .blob(sender.bytes),
            .blob(name.bytes), item: Self.file
        ).first
    }

    package func files(after seq: Int, limit: Int) throws(StoreError) -> [ReceivedFile] {
        try database.rows(
            "SELECT \(Self.columns) FROM received_files WHERE seq > ? ORDER BY seq LIMIT ?", .int(seq),
            .int(limit), item: Self.file)
    }

    /// Their messages then say that they have gone.
    package func forget(_ seqs: [Int]) throws(StoreError) {
        try database.transaction { () throws(StoreError) in
            for seq in seqs { try database.run("DELETE FROM received_files WHERE seq = ?", .int(seq)) }
        }
    }

    func save(_ arrival: Arrival) throws(StoreError) {
        try database.run(
            "REPLACE INTO arrivals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", .blob(arrival.sender.id.bytes),
            .bits(arrival.id.run.value), .bits(arrival.id.counter), .text(arrival.sender.name),
            .bool(arrival.sender.isTrusted), .text(arrival.topic.text), .bool(arrival.isFolder),
            .blob(arrival.sentName.bytes), .text(arrival.directory), .bits(arrival.token.value),
            .blob(arrival.name.bytes))
    }

    /// Takes the place of an earlier file that had the name.
    func add(_ arrival: Arrival, seq: Int) throws(StoreError) {
        try database.run(
            "REPLACE INTO received_files (\(Self.columns)) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", .int(seq),
            .blob(arrival.sender.id.bytes), .blob(arrival.name.bytes), .blob(arrival.sentName.bytes),
            .bits(arrival.id.run.value), .bits(arrival.id.counter), .text(arrival.topic.text),
            .blob(arrival.path))
        try database.run("UPDATE inbox SET folder = ? WHERE seq = ?", .bool(arrival.isFolder), .int(seq))
    }

    func delete(_ arrival: Arrival) throws(StoreError) {
        try database.run(
            "DELETE FROM arrivals WHERE sender = ? AND run = ? AND counter = ?",
            .blob(arrival.sender.id.bytes),
            .bits(arrival.id.run.value), .bits(arrival.id.counter))
    }

    private static func file(_ row: Database.Row) throws(StoreError) -> ReceivedFile {
        ReceivedFile(
            seq: row.int(0), sender: try row.peerID(1), name: try row.fileName(2),
            sentName: try row.fileName(3),
            id: row.messageID(run: 4, counter: 5), topic: row.text(6), path: row.blob(7))
    }
}

extension Database.Row {
    fileprivate func fileName(_ column: Int32) throws(StoreError) -> FileName {
        guard let name = try? FileName(blob(column)) else {
            throw StoreError(.damaged, "it holds a bad file name")
        }
        return name
    }
}
