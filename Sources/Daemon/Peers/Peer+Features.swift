import Session

extension Peer {
    /// False while there is no link, so ask when a frame has come, and keep the answer.
    func supports(_ feature: Feature) -> Bool {
        driver.activeLink?.hello.has(feature) == true
    }
}
