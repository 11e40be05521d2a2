import Model
import Session

/// The addresses to which large packets are, or may be, lost.
package struct PathMTUs {
    /// Past this, an arbitrary one is forgotten, and has to be found out again.
    private static let maxPaths = 1024

    private var paths: [IPAddress: PathMTU] = [:]

    package subscript(address: IPAddress) -> PathMTU {
        get { paths.isEmpty ? PathMTU() : paths[address] ?? PathMTU() }
        set {
            paths[address] = newValue == PathMTU() ? nil : newValue
            if paths.count > Self.maxPaths, let other = paths.keys.first(where: { $0 != address }) {
                paths[other] = nil
            }
        }
    }
}
