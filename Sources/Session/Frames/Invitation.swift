import Model

/// What an inviter offers the other side's user to decide by.
package struct Invitation: Hashable, Sendable {
    package var context: [UInt8]
    /// In DER, leaf first.
    package var certificates: [[UInt8]]

    package init(context: [UInt8] = [], certificates: [[UInt8]] = []) {
        (self.context, self.certificates) = (context, certificates)
    }

    init(fields: Fields) throws {
        context = Array(fields.values(1).joined())
        certificates = fields.values(2).prefix(Limits.chainCertificates).map(Array.init)
        guard context.count <= Limits.contextBytes, certificates.joined().count <= Limits.chainBytes else {
            throw ProtocolViolation("its context or its certificates are over the limit")
        }
    }

    func write(to fields: inout Fields) {
        // The largest context is one byte too long for a field.
        for start in stride(from: 0, to: context.count, by: 32 << 10) {
            fields.add(1, bytes: Array(context[start...].prefix(32 << 10)))
        }
        for certificate in certificates { fields.add(2, bytes: certificate) }
    }
}
