// Sensors report Codable readings to a hub, which answers each with a Codable setting.
//
//   hub$     swift run thermostat serve
//   sensor$  swift run thermostat report hub kitchen 17.5
import Foundation
import PeerClient

struct Reading: Codable {
    let room: String
    let celsius: Double
}

struct Setting: Codable {
    let isHeating: Bool
}

let peerd = PeerClient()

/// The cursor remembers how far it got, so readings that come while it is down are not lost.
func serve() async throws(PeerError) {
    let readings = try await peerd.messages(
        topics: ["reading"], trustedOnly: true, startingAt: .cursor("thermostat"))
    for try await message in readings {
        do throws(PeerError) {
            let reading = try message.decode(Reading.self)
            // A peer's text is escaped before it reaches the terminal.
            print("\(reading.room.debugDescription) is at \(reading.celsius) °C")
            fflush(nil)
            try await peerd.send(
                json: Setting(isHeating: reading.celsius < 19), to: message.sender,
                topic: "setting",
                delivery: .queued(ttl: .seconds(60)))
        } catch  where error.code != .noDaemon {
            complain("skipping a message: \(error)")
        }
        try await peerd.acknowledge(message, cursor: "thermostat")
    }
}

func report(_ reading: Reading, to hub: String) async throws(PeerError) {
    // Subscribes first, so that the answer cannot be missed.
    let settings = try await peerd.messages(topics: ["setting"], from: hub)
    try await peerd.send(json: reading, to: hub, topic: "reading")
    for try await message in settings {
        return print(try message.decode(Setting.self).isHeating ? "heating on" : "heating off")
    }
}

func complain(_ text: String) { FileHandle.standardError.write(Data("thermostat: \(text)\n".utf8)) }

let words = Array(CommandLine.arguments.dropFirst())
do {
    if words == ["serve"] {
        try await serve()
    } else if words.count == 4, words[0] == "report", let celsius = Double(words[3]) {
        try await report(Reading(room: words[2], celsius: celsius), to: words[1])
    } else {
        complain("give `serve`, or `report HUB ROOM CELSIUS`")
        exit(2)
    }
} catch {
    complain("\(error)")
    exit(1)
}
