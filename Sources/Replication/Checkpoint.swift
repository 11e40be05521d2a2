import Model

/// Stands for all of a writer's unset values, so that their records can be dropped. It says that no record up
/// to its version stands, but for those of the keys that it lists.
package struct Checkpoint: Equatable, Sendable {
    static let maxBytes = 16 * Limits.valuesPerWriter

    package let floor: Int64
    /// The slots of the keys that it spares.
    package let survivors: Set<UInt64>

    package init(floor: Int64, survivors: Set<UInt64>) {
        self.floor = floor
        self.survivors = survivors
    }

    /// The floor is its record's version.
    package init(floor: Int64, body: [UInt8]) {
        self.init(floor: floor, survivors: Set(body[...].bigEndianWords))
    }

    package var body: [UInt8] { [UInt8](bigEndian: survivors.sorted()) }

    package func ends(slot: UInt64, version: Int64) -> Bool { version <= floor && !survivors.contains(slot) }
}
