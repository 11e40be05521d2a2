import CommandLineTool
import Glibc
import Linux

Process.reserveStandardDescriptors()
Process.ignoreWriteSignals()
exit(Tool.run(arguments: Process.argumentBytes))
