import CommandLineTool
import Linux

/// Returns the exit status.
func run(arguments: [[UInt8]]) -> Int32 {
    Process.reserveStandardDescriptors()
    Process.ignoreWriteSignals()
    return Tool.run(arguments: arguments)
}
