import Model

/// A JSON value. Objects keep their order, so that output reads the same each time.
package enum JSON: Hashable, Sendable {
    case null
    case bool(Bool)
    case integer(Int64)
    case number(Double)
    /// Text that is JSON already. It keeps the spelling of a request's `id`, where `integer` would not, and
    /// holds an item of a long list in a fraction of the memory.
    case verbatim(String)
    case string(String)
    case array([JSON])
    case object(JSONObject)

    /// The value as an error message cites it.
    var summary: String {
        switch self {
        case .string(let text): text.quoted
        case .array: "a list"
        case .object: "an object"
        default: text
        }
    }
}
