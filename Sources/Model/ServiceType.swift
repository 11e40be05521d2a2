/// The name of a mesh, such as `photo-share` (RFC 6335 §5.1), in lower case.
package struct ServiceType: Hashable, Sendable, CustomStringConvertible {
    package static let standard = ServiceType(checked: "peerd")

    package let name: String

    private init(checked name: String) { self.name = name }

    package init(_ text: String) throws(PeerError) {
        let subject = "the service type \(text.quoted)"
        if let bad = text.first(where: { !$0.isASCII || !($0.isLetter || $0.isNumber || $0 == "-") }) {
            throw .invalid("\(subject) contains \(String(bad).quoted); use ASCII letters, digits and hyphens")
        }
        guard (1...15).contains(text.count) else {
            throw .invalid("\(subject) has \(text.count) characters; use 1 to 15")
        }
        guard text.contains(where: \.isLetter) else { throw .invalid("\(subject) has no letter; add one") }
        guard !text.split(separator: "-", omittingEmptySubsequences: false).contains(where: \.isEmpty) else {
            throw .invalid("\(subject) has a leading, trailing or doubled hyphen; remove it")
        }
        name = text.lowercased()
    }

    package var description: String { name }
}
