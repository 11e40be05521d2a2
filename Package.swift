// swift-tools-version: 6.1
import PackageDescription

// Each layer is a target, so the compiler keeps imports pointing down; see docs/architecture.md.
let package = Package(
    name: "peerd",
    // The executables are left out, so that a package that uses the library sees none of their targets.
    products: [.library(name: "PeerClient", targets: ["PeerClient"])],
    targets: [
        .systemLibrary(name: "CLinux"),
        .systemLibrary(name: "COpenSSL"),
        .systemLibrary(name: "CSQLite"),
        .systemLibrary(name: "CSystemd"),
        .systemLibrary(name: "CXXHash"),

        .target(name: "Model"),
        .target(name: "Linux", dependencies: ["Model", "CLinux"]),
        .target(name: "Systemd", dependencies: ["Model", "Linux", "CSystemd"]),
        .target(name: "Store", dependencies: ["Model", "Linux", "CSQLite"]),
        .target(name: "Disk", dependencies: ["Model", "Linux", "CXXHash"]),
        .target(name: "Security", dependencies: ["Model", "COpenSSL"]),
        .target(name: "Discovery", dependencies: ["Model"]),
        .target(name: "Session", dependencies: ["Model"]),
        .target(name: "Routing", dependencies: ["Model", "Session"]),
        .target(name: "ControlProtocol", dependencies: ["Model"]),
        .target(name: "Settings", dependencies: ["Model", "Linux", "ControlProtocol"]),
        .target(
            name: "Daemon",
            dependencies: [
                "Model", "Linux", "Systemd", "Store", "Security", "Discovery", "Session", "ControlProtocol",
                "Settings", "Disk", "Routing",
            ]),
        .executableTarget(name: "peerd", dependencies: ["Daemon", "Linux", "Settings", "Systemd"]),

        .target(name: "ControlClient", dependencies: ["Model", "Linux", "ControlProtocol"]),
        .target(
            name: "CommandLineTool", dependencies: ["Model", "Linux", "ControlProtocol", "ControlClient"]),
        .executableTarget(name: "peerctl", dependencies: ["CommandLineTool", "Linux"]),
        .target(name: "PeerClient", dependencies: ["Model", "Linux", "ControlProtocol", "ControlClient"]),

        .testTarget(name: "ModelTests", dependencies: ["Model"]),
        .testTarget(name: "StoreTests", dependencies: ["Store"]),
        .testTarget(name: "DiskTests", dependencies: ["Disk"]),
        .testTarget(name: "SecurityTests", dependencies: ["Security"]),
        .testTarget(name: "SessionTests", dependencies: ["Session"]),
        .testTarget(name: "RoutingTests", dependencies: ["Routing"]),
        .testTarget(name: "ControlProtocolTests", dependencies: ["ControlProtocol"]),
        .testTarget(name: "SettingsTests", dependencies: ["Settings"]),
        .testTarget(name: "DiscoveryTests", dependencies: ["Discovery"]),
        .testTarget(name: "SimulationTests", dependencies: ["Session", "Discovery"]),
        .testTarget(name: "CommandLineToolTests", dependencies: ["CommandLineTool"]),
    ]
)

// `make simulate` would otherwise optimise every target and test, which takes longer than its run.
if Context.environment["PEERD_SEEDS"] != nil {
    package.products = []
    package.targets.removeAll { !["Model", "Session", "Discovery", "SimulationTests"].contains($0.name) }
}
