import Model
import Security
import Settings

extension Settings {
    /// What `CertificateFile=` holds, in DER. The first must be for the key of `id`.
    func certificates(for id: PeerID) throws(SettingsSource.Problems) -> [[UInt8]] {
        guard let file = certificateFile else { return [] }
        do {
            return try CertificateChain.load(pem: file.contents, for: id)
        } catch {
            throw SettingsSource.Problems(lines: ["CertificateFile: \(file.path): \(error)"])
        }
    }
}
