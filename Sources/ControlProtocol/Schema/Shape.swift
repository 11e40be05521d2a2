import Model

/// What a JSON value looks like.
package indirect enum Shape: Sendable {
    /// A JSON Schema, as it is.
    case plain(JSONObject)
    case list(Shape)
    case either(Shape, Shape)
    case object([Field])
    /// Defined once in the document, and referred to by its name.
    case named(String, Shape)

    static let text = plain(["type": "string"])
    static let count = plain(["type": "integer", "minimum": 0])
    static let byte = plain(["type": "integer", "minimum": 0, "maximum": 255])
    static let base64 = plain(["type": "string", "contentEncoding": "base64"])

    static func choice(_ values: [String]) -> Shape { plain(["type": "string", "enum": values]) }

    /// Returns its JSON Schema (draft 7), and adds the named shapes that it refers to to `definitions`.
    func schema(_ definitions: inout JSONObject) -> JSONObject {
        switch self {
        case .plain(let schema): return schema
        case .list(let item): return ["type": "array", "items": item.schema(&definitions)]
        case .either(let one, let other):
            return ["anyOf": [one.schema(&definitions), other.schema(&definitions)]]
        case .object(let fields):
            var properties = JSONObject()
            for field in fields { properties.append(field.name, field.shape.schema(&definitions).json) }
            return [
                "type": "object", "properties": properties,
                "required": fields.filter(\.isRequired).map(\.name),
            ]
        case .named(let name, let shape):
            if definitions[name] == nil {
                let schema = shape.schema(&definitions)
                definitions.append(name, schema.json)
            }
            return ["$ref": "#/components/schemas/" + name]
        }
    }
}

/// A parameter, or a member of an object.
package struct Field: Sendable {
    let name: String
    var isRequired: Bool
    let shape: Shape
    var summary = ""
}

/// A value that can be a member of a `Record`.
package protocol Described: JSONConvertible, Sendable {
    static var shape: Shape { get }
}

extension Described where Self: JSONChoice {
    package static var shape: Shape { .choice(allCases.map(\.rawValue)) }
}

extension String: Described { package static var shape: Shape { .text } }
extension DisplayName: Described { package static var shape: Shape { .text } }
extension Label: Described { package static var shape: Shape { .text } }
extension Topic: Described { package static var shape: Shape { .text } }
extension Int: Described { package static var shape: Shape { .count } }
extension Int64: Described { package static var shape: Shape { .count } }
extension Bool: Described { package static var shape: Shape { .plain(["type": "boolean"]) } }
extension Double: Described { package static var shape: Shape { .plain(["type": "number"]) } }
extension Duration: Described {
    package static var shape: Shape { .plain(["type": "number", "minimum": 0]) }
}
extension Array: Described where Element: Described {
    package static var shape: Shape { .list(Element.shape) }
}
extension Delivery: JSONChoice, Described {}
extension SendStatus: JSONChoice, Described {}
extension SessionState: JSONChoice, Described {}
extension TransferState: JSONChoice, Described {}
extension InvitationOutcome: JSONChoice, Described {}

extension Timestamp: Described {
    package static var shape: Shape { .plain(["type": "string", "format": "date-time"]) }
}

extension PeerID: Described {
    package static var shape: Shape {
        .named("PeerID", .plain(["type": "string", "pattern": "^[a-z2-7]{52}$"]))
    }
}

extension DiscoveryInfo: Described {
    package static var shape: Shape {
        .plain(["type": "object", "additionalProperties": ["type": "string"] as JSONObject])
    }
}

extension PeerError: Described {
    package static var shape: Shape {
        .named(
            "Problem", .object(["name", "message"].map { Field(name: $0, isRequired: true, shape: .text) }))
    }
}
