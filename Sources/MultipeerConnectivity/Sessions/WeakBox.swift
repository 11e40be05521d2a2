import Foundation

/// A weak reference that any thread may read and set.
final class WeakBox: @unchecked Sendable {
    private let lock = NSLock()
    private weak var object: AnyObject?

    var value: AnyObject? {
        get { lock.withLock { object } }
        set { lock.withLock { object = newValue } }
    }
}
