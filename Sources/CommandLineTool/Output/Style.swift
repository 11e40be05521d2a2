/// The raw values are ECMA-48 graphic renditions.
enum Style: Int {
    case bold = 1
    case dim = 2
    case green = 32
    case yellow = 33

    static func isWanted(onTerminal: Bool, environment: (String) -> String?) -> Bool {
        onTerminal && environment("NO_COLOR") == nil && environment("TERM") != "dumb"
    }
}
