import CSystemd
import Glibc
import Linux

/// One argument of a D-Bus message. Reading looks through variants.
package enum BusValue {
    case bool(Bool)
    case string(String)
    case path(String)
    case bytes([UInt8])
    /// Written as `a{sv}`. Read from any dictionary whose keys are text.
    case dictionary([String: BusValue])
    /// Only read, as are the cases below.
    case list([BusValue])
    case descriptor(FileDescriptor)
    case other

    package var bool: Bool? { if case .bool(let value) = self { value } else { nil } }
    package var bytes: [UInt8]? { if case .bytes(let value) = self { value } else { nil } }
    package var list: [BusValue] { if case .list(let values) = self { values } else { [] } }
    package var entries: [String: BusValue] { if case .dictionary(let all) = self { all } else { [:] } }

    package var text: String? {
        switch self {
        case .string(let text), .path(let text): text
        default: nil
        }
    }

    package subscript(key: String) -> BusValue? { entries[key] }
}

extension BusValue {
    /// Reads to the end of the message, or of the container that is open. sd-bus bounds the depth.
    static func readAll(from message: OpaquePointer?) -> [BusValue] {
        var values: [BusValue] = []
        while let value = read(from: message) { values.append(value) }
        return values
    }

    private static func read(from message: OpaquePointer?) -> BusValue? {
        var type: CChar = 0
        var signature: UnsafePointer<CChar>?
        guard sd_bus_message_peek_type(message, &type, &signature) > 0 else { return nil }
        guard let contents = signature.map({ String(cString: $0) }) else { return read(type, from: message) }
        if type == code("a"), contents == "y" {
            var (start, count): (UnsafeRawPointer?, Int) = (nil, 0)
            guard sd_bus_message_read_array(message, code("y"), &start, &count) >= 0 else { return nil }
            return .bytes(Array(UnsafeRawBufferPointer(start: start, count: count)))
        }
        guard sd_bus_message_enter_container(message, type, contents) > 0 else { return nil }
        let items = readAll(from: message)
        guard sd_bus_message_exit_container(message) >= 0 else { return nil }
        if type == code("v") { return items.first }
        guard type == code("a"), contents.hasPrefix("{") else { return .list(items) }
        var entries: [String: BusValue] = [:]
        for pair in items.map(\.list) { if let key = pair.first?.text { entries[key] = pair.last } }
        return .dictionary(entries)
    }

    private static func read(_ type: CChar, from message: OpaquePointer?) -> BusValue? {
        switch type {
        case code("s"), code("o"):
            var text: UnsafePointer<CChar>?
            guard sd_bus_message_read_basic(message, type, &text) > 0, let text else { return nil }
            return type == code("s") ? .string(String(cString: text)) : .path(String(cString: text))
        case code("b"), code("h"):
            var number: Int32 = 0
            guard sd_bus_message_read_basic(message, type, &number) > 0 else { return nil }
            guard type == code("h") else { return .bool(number != 0) }
            let copy = fcntl(number, F_DUPFD_CLOEXEC, 3)
            return copy >= 0 ? .descriptor(FileDescriptor(owning: copy)) : .other
        default: return sd_bus_message_read_basic(message, type, nil) > 0 ? .other : nil
        }
    }

    func append(to message: OpaquePointer?) throws(SystemError) {
        func check(_ result: Int32) throws(SystemError) { try systemdCall("write a bus message", result) }
        switch self {
        case .bool(let value):
            var number: Int32 = value ? 1 : 0
            try check(sd_bus_message_append_basic(message, code("b"), &number))
        case .string(let text): try check(sd_bus_message_append_basic(message, code("s"), text))
        case .path(let text): try check(sd_bus_message_append_basic(message, code("o"), text))
        case .bytes(let bytes): try check(sd_bus_message_append_array(message, code("y"), bytes, bytes.count))
        case .dictionary(let entries):
            try check(sd_bus_message_open_container(message, code("a"), "{sv}"))
            for (key, value) in entries {
                try check(sd_bus_message_open_container(message, code("e"), "sv"))
                try BusValue.string(key).append(to: message)
                try check(sd_bus_message_open_container(message, code("v"), value.signature))
                try value.append(to: message)
                for _ in 0..<2 { try check(sd_bus_message_close_container(message)) }
            }
            try check(sd_bus_message_close_container(message))
        case .list, .descriptor, .other: try check(-EINVAL)
        }
    }

    private var signature: String {
        switch self {
        case .bool: "b"
        case .string: "s"
        case .path: "o"
        case .bytes: "ay"
        case .dictionary: "a{sv}"
        case .list, .descriptor, .other: ""
        }
    }
}

private func code(_ letter: Unicode.Scalar) -> CChar { CChar(UInt8(ascii: letter)) }
