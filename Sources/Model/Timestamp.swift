/// A time of day, for people to read. Nothing is ever timed by it, because wall clocks jump.
package struct Timestamp: Hashable, Comparable, Sendable, CustomStringConvertible {
    package let unixMilliseconds: Int64

    /// Clamped to the years 1970 to 9999.
    package init(unixMilliseconds: Int64) {
        self.unixMilliseconds = min(max(0, unixMilliseconds), 253_402_300_799_999)
    }

    /// Reads exactly the form that `description` writes.
    package init?(_ text: String) {
        let numbers = text.split { !$0.isNumber }.compactMap { UInt16($0) }.map(Int64.init)
        guard numbers.count == 7 else { return nil }
        let year = numbers[0] - (numbers[1] <= 2 ? 1 : 0)
        let days = Self.firstOfMarch(year) + Self.daysBefore(month: (numbers[1] + 9) % 12) + numbers[2] - 1
        let seconds = days * 86400 + numbers[3] * 3600 + numbers[4] * 60 + numbers[5]
        self.init(unixMilliseconds: seconds * 1000 + numbers[6])
        guard description == text else { return nil }
    }

    /// RFC 3339 in UTC: `2026-12-25T10:00:00.123Z`.
    package var description: String {
        let (days, time) = unixMilliseconds.quotientAndRemainder(dividingBy: 86_400_000)
        var year = 1970 + days / 365
        while Self.firstOfMarch(year) > days { year -= 1 }
        let dayOfYear = days - Self.firstOfMarch(year)
        let month = (5 * dayOfYear + 2) / 153
        var text: [UInt8] = []
        text.reserveCapacity(24)
        func put(_ number: Int64, from scale: Int64, then separator: Unicode.Scalar) {
            var scale = scale
            while scale > 0 {
                text.append(UInt8(48 + number / scale % 10))
                scale /= 10
            }
            text.append(UInt8(ascii: separator))
        }
        put(year + (month >= 10 ? 1 : 0), from: 1000, then: "-")
        put((month + 2) % 12 + 1, from: 10, then: "-")
        put(dayOfYear - Self.daysBefore(month: month) + 1, from: 10, then: "T")
        put(time / 3_600_000, from: 10, then: ":")
        put(time / 60_000 % 60, from: 10, then: ":")
        put(time / 1000 % 60, from: 10, then: ".")
        put(time % 1000, from: 100, then: "Z")
        return String(decoding: text, as: UTF8.self)
    }

    /// It is 2024 or later. A board without a battery boots earlier than that, and its
    /// date then says nothing.
    package var isCredible: Bool { unixMilliseconds >= 1_704_067_200_000 }

    package static func < (a: Timestamp, b: Timestamp) -> Bool { a.unixMilliseconds < b.unixMilliseconds }

    // Years are counted from March, which puts the leap day last. Day 0 is 1 January 1970.
    private static func firstOfMarch(_ year: Int64) -> Int64 {
        year * 365 + year / 4 - year / 100 + year / 400 - 719_468
    }

    private static func daysBefore(month: Int64) -> Int64 { (153 * month + 2) / 5 }
}
