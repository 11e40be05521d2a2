/// An optional ability that a peer names in its hello. It is used only with a peer that has named it.
package enum Feature: String, CaseIterable, Sendable {
    /// A file's sender understands the replies that say why it was refused, and what it was saved as.
    case fileDetails = "file-details"
    /// An answer may be followed by its responder's error output.
    case errorOutput = "error-output"
    /// A stream's channel may end without its last chunk, to break the stream after all that was written.
    case failedEnd = "failed-end"
    /// It answers datagrams that test whether a size passes.
    case sizeProbes = "size-probes"
    /// It takes messages on many channels, with a deadline and an outcome for each, and
    /// tells its session clock.
    case lanes
    /// It takes copies of small frames as datagrams, and answers a channel that is a ping.
    case copies
    /// It takes channels of lasting and of held values.
    case values
    /// It says which filters its subscribers have, and takes such a channel.
    case filters
    /// It knows of fleets, and takes `not_allowed` as a refusal for good.
    case fleets
    /// It takes channels that ask for a share's blocks.
    case shares
    /// It takes a file whose bytes are in segments, some of them compressed.
    case zstd
    /// On a link whose TLS chose ChaCha20, it seals datagrams with that too.
    case chachaDatagrams = "chacha-datagrams"
    /// On an idle link that it has dialled, it sends `beat`s in place of both sides' TCP keepalives.
    case beats
}

extension Hello {
    package func has(_ feature: Feature) -> Bool { features.contains(feature.rawValue) }
}
