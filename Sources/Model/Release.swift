package enum Release {
    package static let version = ReleaseVersion(0, 2, 0)
    /// The only release whose hello does not give its version.
    package static let firstVersion = ReleaseVersion(0, 1, 0)
    /// The wire protocol versions that this release speaks.
    package static let protocolVersions: ClosedRange<UInt16> = 1...1
    package static let defaultPort: UInt16 = 21421
}
