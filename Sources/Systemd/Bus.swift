import CSystemd
import Glibc
import Linux
import Runtime

/// A connection to the system bus, on the event loop. Nothing here waits.
package final class Bus {
    package struct Interface: Sendable {
        let service: String
        package let name: String
        /// A call starts the service if it is not running.
        let activates: Bool

        package init(_ name: String, of service: String, activates: Bool = false) {
            self.service = service
            self.name = name
            self.activates = activates
        }
    }

    package struct Failure: Error, CustomStringConvertible {
        /// Such as `org.freedesktop.DBus.Error.AccessDenied`.
        package let name: String
        package let description: String
    }

    /// A call, a subscription or an object, which lasts for as long as this is kept.
    package final class Slot {
        fileprivate var pointer: OpaquePointer?
        private let loop: SystemdLoop
        /// Returns whether it has dealt with the message.
        private let handler: (OpaquePointer?) -> Bool

        fileprivate init(on loop: SystemdLoop, handler: @escaping (OpaquePointer?) -> Bool) {
            self.loop = loop
            self.handler = handler
        }

        deinit { sd_bus_slot_unref(pointer) }

        fileprivate var userData: UnsafeMutableRawPointer { Unmanaged.passUnretained(self).toOpaque() }

        fileprivate static var callback: sd_bus_message_handler_t {
            { message, userData, _ in
                guard let slot = owner(userData, as: Slot.self) else { return 0 }
                var isHandled = false
                withExtendedLifetime(slot) { _ = slot.loop.dispatch { isHandled = slot.handler(message) } }
                return isHandled ? 1 : 0
            }
        }
    }

    private let loop: SystemdLoop
    private var pointer: OpaquePointer?
    private var disconnection: Slot?

    /// Only the real loop has a bus.
    package init(on loop: any EventLoop, onDisconnect: @escaping () -> Void) throws(SystemError) {
        guard let loop = loop as? SystemdLoop else {
            throw SystemError("reach the system bus", code: ENOTSUP)
        }
        self.loop = loop
        try systemdCall("reach the system bus", sd_bus_open_system(&pointer))
        try systemdCall("watch the system bus", sd_bus_attach_event(pointer, loop.pointer, 0))
        // Closing at exit would first wait for a bus that may be frozen.
        sd_bus_set_close_on_exit(pointer, 0)
        let local = "org.freedesktop.DBus.Local"
        disconnection = subscribe(to: "Disconnected", of: Interface(local, of: local)) { _, _ in
            onDisconnect()
        }
    }

    deinit { sd_bus_close_unref(pointer) }

    /// `completion` is never called before this returns.
    package func call(
        _ method: String, of interface: Interface, at path: String, _ arguments: [BusValue] = [],
        completion: @escaping (Result<[BusValue], Failure>) -> Void
    ) -> Slot {
        let slot = Slot(on: loop) { reply in
            if let error = sd_bus_message_get_error(reply)?.pointee {
                let name = Self.text(error.name)
                let message = error.message == nil ? name : Self.text(error.message)
                completion(.failure(Failure(name: name, description: message)))
            } else {
                completion(.success(BusValue.readAll(from: reply)))
            }
            return true
        }
        do {
            try send(method, of: interface, at: path, arguments) {
                sd_bus_call_async(pointer, &slot.pointer, $0, Slot.callback, slot.userData, 0)
            }
        } catch {
            loop.afterThisEvent { [weak slot] in
                if slot != nil { completion(.failure(Failure(name: "", description: "\(error)"))) }
            }
        }
        return slot
    }

    /// A call whose outcome does not matter.
    package func tell(
        _ method: String, of interface: Interface, at path: String, _ arguments: [BusValue] = []
    ) {
        try? send(method, of: interface, at: path, arguments) { sd_bus_send(pointer, $0, nil) }
    }

    /// `first` is what the signal's first argument must be. `handler` gets its path and arguments.
    package func subscribe(
        to signal: String, of interface: Interface, first: String? = nil,
        handler: @escaping (String, [BusValue]) -> Void
    ) -> Slot {
        let slot = Slot(on: loop) { message in
            // Anyone may address a signal to us; only a broadcast has had its sender checked by the bus.
            if sd_bus_message_get_destination(message) == nil {
                handler(Self.text(sd_bus_message_get_path(message)), BusValue.readAll(from: message))
            }
            return false
        }
        let rule =
            "type='signal',sender='\(interface.service)',interface='\(interface.name)',member='\(signal)'"
            + (first.map { ",arg0='\($0)'" } ?? "")
        // If the bus refuses, sd-bus drops the connection, and that is reported.
        sd_bus_add_match_async(pointer, &slot.pointer, rule, Slot.callback, nil, slot.userData)
        return slot
    }

    /// `answer` gets a method's name and returns its reply, or nil if there is no such method.
    package func serve(_ path: String, answer: @escaping (String) -> [BusValue]?) -> Slot {
        let slot = Slot(on: loop) { call in
            guard let values = answer(Self.text(sd_bus_message_get_member(call))) else { return false }
            var reply: OpaquePointer?
            defer { sd_bus_message_unref(reply) }
            if sd_bus_message_new_method_return(call, &reply) >= 0,
                values.allSatisfy({ (try? $0.append(to: reply)) != nil })
            {
                sd_bus_send(nil, reply, nil)
            }
            return true
        }
        sd_bus_add_object(pointer, &slot.pointer, path, Slot.callback, slot.userData)
        return slot
    }

    private func send(
        _ method: String, of interface: Interface, at path: String, _ arguments: [BusValue],
        by sender: (OpaquePointer?) -> Int32
    ) throws(SystemError) {
        var message: OpaquePointer?
        defer { sd_bus_message_unref(message) }
        try systemdCall(
            "call \(method)",
            sd_bus_message_new_method_call(pointer, &message, interface.service, path, interface.name, method)
        )
        sd_bus_message_set_auto_start(message, interface.activates ? 1 : 0)
        for argument in arguments { try argument.append(to: message) }
        try systemdCall("call \(method)", sender(message))
    }

    private static func text(_ pointer: UnsafePointer<CChar>?) -> String {
        pointer.map { String(cString: $0) } ?? ""
    }
}
