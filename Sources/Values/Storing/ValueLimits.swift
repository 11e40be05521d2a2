import Model

/// How many lasting values are kept. Only tests use other limits than the standard ones.
package struct ValueLimits: Sendable {
    package static let standard = ValueLimits()

    package var valuesPerWriter = Limits.valuesPerWriter
    package var bytesPerWriter = Limits.valueBytesPerWriter
    package var bytesInAll = Limits.valueBytesInAll
    /// With more unset values than this, a writer replaces their records with a checkpoint.
    package var unsetPerWriter = 4096
    /// Keys cost nothing to make. Past this many writers, only one that gives its values itself is taken,
    /// up to twice as many.
    package var writers = 16_384
}
