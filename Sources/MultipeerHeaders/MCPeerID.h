// The module is written in Swift, but a module map needs one header.
