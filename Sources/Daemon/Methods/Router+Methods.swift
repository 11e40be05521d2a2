extension Router {
    /// With every method of the daemon.
    convenience init(services: Services, lifecycle: Lifecycle) {
        self.init()
        DaemonMethods(services).register(with: self)
        PeerMethods(services).register(with: self)
        ConnectMethods(services).register(with: self)
        IdentityMethods(services, lifecycle: lifecycle).register(with: self)
        ScanMethods(services).register(with: self)
        InvitationMethods(services).register(with: self)
        PairingMethods(services).register(with: self)
        TrustMethods(services).register(with: self)
        MessageMethods(services).register(with: self)
        EventMethods(services).register(with: self)
        OutboxMethods(services).register(with: self)
        CursorMethods(services).register(with: self)
        RequestMethods(services).register(with: self)
        FileMethods(services).register(with: self)
        ReceivedFileMethods(services).register(with: self)
        StreamMethods(services).register(with: self)
    }
}
