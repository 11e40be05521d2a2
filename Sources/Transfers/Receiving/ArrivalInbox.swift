import Store

/// The inbox, which has a message for each file that arrives.
package protocol ArrivalInbox: AnyObject {
    /// Commits a file to arrive. It answers false if there is no room for its message.
    func reserve(_ arrival: Arrival, completion: @escaping (Result<Bool, StoreError>) -> Void)
    /// Stores the message of a file that is in its place.
    func add(_ arrival: Arrival, completion: @escaping (StoreError?) -> Void)
    /// A received file has gone, which its message must say from now on.
    func dropRecentMessages()
}
