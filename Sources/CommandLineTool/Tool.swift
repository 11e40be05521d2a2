import ControlClient
import ControlProtocol
import Linux
import Model

/// peerctl, from its arguments to its exit status.
package enum Tool {
    package static func run(arguments: [[UInt8]]) -> Int32 {
        let console = Console()
        var wantsJSON = false
        do {
            switch try ArgumentParser.parse(arguments) {
            case .nothing:
                console.printError(Help.overview)
                return ExitStatus.usage.rawValue
            case .version: try console.print("peerctl \(Release.version)")
            case .help(let command): try console.print(command.map(Help.page) ?? Help.overview)
            case .run(let invocation):
                wantsJSON = invocation.has(.json)
                invocation.hints.forEach(console.note)
                try invocation.command.run(Context(invocation: invocation, console: console))
            }
            try Process.flushStandardOutput()
            return ExitStatus.done.rawValue
        } catch is Console.ReaderGone {
            return ExitStatus.done.rawValue
        } catch let reported as AlreadyReported {
            return reported.status.rawValue
        } catch let remote as RemoteExit {
            return Int32(min(remote.status, 255))
        } catch {
            let failure = CallFailure(describing: error)
            if wantsJSON { try? console.print(json: ["error": failure]) }
            console.note(failure.error.message)
            return ExitStatus(failure.error.name).rawValue
        }
    }
}
