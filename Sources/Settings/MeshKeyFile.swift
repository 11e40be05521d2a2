import Model

extension Settings {
    /// One key a line. Returns how many there were.
    @discardableResult
    mutating func addMeshKeys(from path: String) throws -> Int {
        let lines = try ConfigFile.lines(of: path)
        for (number, line) in lines {
            do {
                let key = try MeshKey(line)
                if !meshKeys.contains(key) { meshKeys.append(key) }
            } catch {
                throw PeerError.invalid("\(path):\(number): \(error)")
            }
            guard meshKeys.count <= MeshKey.maxCount else {
                throw PeerError.invalid(
                    "\(path):\(number): there are more than \(MeshKey.maxCount) mesh keys")
            }
        }
        return lines.count
    }
}
