import COpenSSL
import Model

/// What the two sides of an enrolment show each other. Each proof names its purpose, the fleet and the link,
/// and so is of no use anywhere else.
extension LinkBinding {
    /// Shows that this end holds the fleet's signing key.
    package func proof(ofFleetKey key: Identity) -> [UInt8] {
        key.sign(digest: sha256(statement("fleet key", fleet: key.id)))
    }

    package func shows(fleet: PeerID, publicKey: [UInt8], by signature: [UInt8]) -> Bool {
        sha256(publicKey) == fleet.bytes
            && PublicKey(publicKey)?.verifies(signature, digest: sha256(statement("fleet key", fleet: fleet)))
                == true
    }

    package func proof(of token: JoinToken) -> [UInt8] {
        hmac(key: token.secret + token.fleet.bytes, statement("join token", fleet: token.fleet))
    }

    package func shows(_ token: JoinToken, by proof: [UInt8]) -> Bool {
        isSameDigest(proof, as: self.proof(of: token))
    }

    private func statement(_ purpose: String, fleet: PeerID) -> [UInt8] {
        Array("peerd \(purpose)\0".utf8) + fleet.bytes + dialler.bytes + listener.bytes + secret
    }
}

extension Identity {
    /// A token of the fleet whose signing key this is. Its secret follows from the private key, so it is
    /// stored nowhere, and every administrator can check it.
    package func token(_ tokenID: JoinToken.ID) -> JoinToken {
        var number: OpaquePointer?
        defer { BN_clear_free(number) }
        var scalar = [UInt8](repeating: 0, count: 32)
        // The key has been checked, so only a lack of memory fails it.
        let isRead =
            EVP_PKEY_get_bn_param(key, "priv", &number) == 1 && BN_bn2binpad(number, &scalar, 32) == 32
        precondition(isRead, "out of memory")
        let secret = hmac(key: scalar, Array("peerd token secret\0".utf8) + tokenID.bytes)
        return JoinToken(fleet: id, id: tokenID, secret: Array(secret.prefix(JoinToken.secretBytes)))
    }
}
