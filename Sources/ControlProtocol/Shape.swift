import Model

/// What a JSON value looks like. A dictionary literal is an object, with keys as `Field` takes them.
indirect enum Shape: Sendable, ExpressibleByDictionaryLiteral {
    /// A JSON Schema, as it is.
    case plain(JSONObject)
    case list(Shape)
    case either(Shape, Shape)
    case object([Field])
    /// Defined once in the document, and referred to by its name.
    case named(String, Shape)

    init(dictionaryLiteral members: (String, Shape)...) { self = .object(members.map { Field($0, $1) }) }

    static let text = plain(["type": "string"])
    /// A parameter that is a list, where a lone string counts as a list of one.
    static let texts = either(text, list(text))
    static let flag = plain(["type": "boolean"])
    static let count = plain(["type": "integer", "minimum": 0])
    static let byte = plain(["type": "integer", "minimum": 0, "maximum": 255])
    static let seconds = plain(["type": "number", "minimum": 0])
    static let time = plain(["type": "string", "format": "date-time"])
    static let base64 = plain(["type": "string", "contentEncoding": "base64"])
    static let pairs = plain(["type": "object", "additionalProperties": ["type": "string"] as JSONObject])
    static let peerID = named("PeerID", plain(["type": "string", "pattern": "^[a-z2-7]{52}$"]))

    static func choice(_ values: String...) -> Shape { plain(["type": "string", "enum": values]) }

    static func choice<Choice: JSONChoice>(of _: Choice.Type) -> Shape {
        plain(["type": "string", "enum": Choice.allCases.map(\.rawValue)])
    }

    var orNull: Shape { .either(self, .plain(["type": "null"])) }

    /// Its JSON Schema (draft 7). The named shapes that it refers to are added to `definitions`.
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
