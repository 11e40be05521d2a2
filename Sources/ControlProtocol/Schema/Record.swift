import Model

/// An object of the control protocol. It names each member once, in `map`, and is read, written and
/// described from that. A member that it does not name is ignored.
package protocol Record: JSONRecord, Described {
    /// Required members start with placeholders.
    init()
    /// Set it for a record that the schema should define once and refer to.
    static var schemaName: String? { get }
    mutating func map(_ members: inout Members)
}

extension Record {
    package static var schemaName: String? { nil }

    package static var shape: Shape {
        schemaName.map { .named($0, .object(declaredFields)) } ?? .object(declaredFields)
    }

    package static var declaredFields: [Field] {
        var (record, members) = (Self(), Members(.describing))
        record.map(&members)
        return members.declared
    }

    package init(_ fill: (inout Self) -> Void) {
        self.init()
        fill(&self)
    }

    package init(fields: JSONObject) throws(PeerError) {
        self.init()
        var members = Members(.reading, object: fields)
        map(&members)
        if let error = members.firstError { throw error }
    }

    package var fields: JSONObject {
        var (record, members) = (self, Members(.writing))
        record.map(&members)
        return members.object
    }
}

/// Reads, writes or describes the members that a `Record` names. A summary is shown for a parameter.
package struct Members {
    enum Mode { case reading, writing, describing }

    private let mode: Mode
    private(set) var object: JSONObject
    private(set) var declared: [Field] = []
    private(set) var firstError: PeerError?
    /// How many members of `object` have been read.
    private(set) var readCount = 0

    init(_ mode: Mode, object: JSONObject = [:]) {
        self.mode = mode
        self.object = object
    }

    package mutating func required<Value: Described>(
        _ name: String, _ value: inout Value, _ summary: String = "", as shape: Shape? = nil
    ) {
        switch mode {
        case .reading:
            if let found: Value = read(name) {
                value = found
            } else {
                fail(.invalid("\(name.quoted) is missing"))
            }
        case .writing: object.append(name, value.json)
        case .describing: declare(name, shape ?? Value.shape, summary, isRequired: true)
        }
    }

    /// Nil travels as null.
    package mutating func nullable<Value: Described>(_ name: String, _ value: inout Value?) {
        switch mode {
        case .reading: value = read(name)
        case .writing: object.append(name, value?.json ?? .null)
        case .describing: declare(name, .either(Value.shape, .plain(["type": "null"])), "", isRequired: true)
        }
    }

    /// Nil is left out.
    package mutating func optional<Value: Described>(
        _ name: String, _ value: inout Value?, _ summary: String = "", as shape: Shape? = nil
    ) {
        switch mode {
        case .reading: value = read(name)
        case .writing: if let value { object.append(name, value.json) }
        case .describing: declare(name, shape ?? Value.shape, summary, isRequired: false)
        }
    }

    /// The usual value is left out, so an older daemon is sent only the parameters that are needed.
    package mutating func optional<Value: Described & Equatable>(
        _ name: String, _ value: inout Value, default usual: Value, _ summary: String = "",
        as shape: Shape? = nil
    ) {
        var given = value == usual ? nil : value
        optional(name, &given, summary, as: shape)
        value = given ?? usual
    }

    /// False is left out.
    package mutating func flag(_ name: String, _ value: inout Bool, _ summary: String = "") {
        optional(name, &value, default: false, summary)
    }

    /// The parameter `timeout` of a method that takes zero or less for its usual one.
    package mutating func timeout(_ value: inout Duration?) {
        if mode == .reading, let seconds = try? object.optional("timeout", as: Double.self), seconds <= 0 {
            readCount += 1
            return
        }
        optional("timeout", &value, "How long to wait, in seconds")
    }

    /// Travels as text where it can, and otherwise as `NAME_base64`. `room` is how long the
    /// escaped text may be.
    package mutating func bytes(
        _ name: String, _ value: inout [UInt8]?, _ summary: String = "", room: Int? = nil
    ) {
        switch mode {
        case .reading:
            do { value = try object.bytes(name) } catch { fail(error) }
            if value != nil { readCount += 1 }
        case .writing: if let value { object.appendBytes(value, as: name, room: room) }
        case .describing:
            declare(name, .text, summary + ", as text", isRequired: false)
            declare(name + "_base64", .base64, "The same as base64, in place of \(name)", isRequired: false)
        }
    }

    package mutating func bytes(
        _ name: String, _ value: inout [UInt8], _ summary: String = "", room: Int? = nil
    ) {
        var given: [UInt8]? = value
        bytes(name, &given, summary, room: room)
        if let given { value = given } else { fail(.invalid("give \"\(name)\" or \"\(name)_base64\"")) }
    }

    /// Another record's members, which are all here or all absent. The member `marker` shows which.
    package mutating func include<Part: Record>(_ part: inout Part?, ifPresent marker: String) {
        if mode == .reading { part = object[marker] == nil ? nil : Part() }
        guard mode == .describing else { return part?.map(&self) ?? () }
        for field in Part.declaredFields {
            declare(field.name, field.shape, field.summary, isRequired: false)
        }
    }

    private mutating func read<Value: Described>(_ name: String) -> Value? {
        do {
            let value: Value? = try object.optional(name)
            if value != nil { readCount += 1 }
            return value
        } catch {
            fail(error)
            return nil
        }
    }

    private mutating func fail(_ error: PeerError) { firstError = firstError ?? error }

    private mutating func declare(_ name: String, _ shape: Shape, _ summary: String, isRequired: Bool) {
        declared.append(Field(name: name, isRequired: isRequired, shape: shape, summary: summary))
    }
}

/// The parameters or the result of a method that has none.
package struct NoMembers: Record {
    package init() {}
    package func map(_ members: inout Members) {}
}

/// A record whose first member holds one `Item` or a list of them, which a client may pass on as they came.
package protocol ItemHolder: Record {
    associatedtype Item: Record
}

extension ItemHolder {
    package static var itemsKey: String { declaredFields[0].name }
}
