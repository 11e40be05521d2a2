extension Command {
    static let manual = Command(
        name: "manual", summary: "Print the help of every command as a man page",
        examples: ["peerctl manual | man -l -"],
        run: { try $0.console.print(lines: ManPage.lines) })
}
