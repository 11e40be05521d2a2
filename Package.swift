// swift-tools-version: 6.0
import PackageDescription

/// A target of the daemon, whose README.md is its overview.
func layer(_ name: String, on dependencies: [Target.Dependency]) -> Target {
    .target(name: name, dependencies: dependencies, exclude: ["README.md"])
}

// Each layer is a target, so the compiler keeps imports pointing down; see docs/internals/architecture.md.
let package = Package(
    name: "peerd",
    // The executables are left out, so that a package that uses the library sees none of their targets.
    products: [
        .library(name: "PeerClient", targets: ["PeerClient"]),
        .library(name: "MultipeerConnectivity", targets: ["MultipeerConnectivity"]),
    ],
    targets: [
        .systemLibrary(name: "CLinux"),
        .systemLibrary(name: "COpenSSL"),
        .systemLibrary(name: "CSQLite"),
        .systemLibrary(name: "CSystemd"),
        .systemLibrary(name: "CXXHash"),
        .systemLibrary(name: "CZstd"),

        .target(name: "Model"),
        .target(name: "Linux", dependencies: ["Model", "CLinux"]),
        .target(name: "Store", dependencies: ["Model", "Linux", "CSQLite"]),
        .target(name: "Disk", dependencies: ["Model", "Linux", "CXXHash"]),
        .target(name: "Security", dependencies: ["Model", "COpenSSL"]),
        .target(name: "Discovery", dependencies: ["Model"]),
        .target(name: "Session", dependencies: ["Model"]),
        .target(name: "Routing", dependencies: ["Model", "Session"]),
        .target(name: "Replication", dependencies: ["Model", "Session"]),
        .target(name: "ControlProtocol", dependencies: ["Model"]),
        .target(name: "Settings", dependencies: ["Model", "Linux"]),
        .target(name: "Compression", dependencies: ["Model", "CZstd"]),
        .target(
            name: "Blocks", dependencies: ["Model", "Linux", "Disk", "Security", "Session", "Compression"]),
        .target(name: "Membership", dependencies: ["Model", "Session", "Settings"]),

        layer("Runtime", on: ["Model", "Linux", "Settings", "Store"]),
        .target(name: "Systemd", dependencies: ["Model", "Linux", "Runtime", "CSystemd"]),
        layer(
            "Links",
            on: ["Runtime", "Systemd", "Model", "Linux", "Settings", "Security", "Session", "Discovery"]),
        layer(
            "Mesh",
            on: [
                "Links", "Runtime", "Model", "Linux", "Settings", "Store", "Security", "Session", "Routing",
                "Discovery",
            ]),
        layer("Messaging", on: ["Mesh", "Runtime", "Model", "Session", "Store"]),
        layer("Exchanges", on: ["Mesh", "Runtime", "Model", "Linux", "Session"]),
        layer(
            "Transfers", on: ["Mesh", "Runtime", "Model", "Linux", "Session", "Store", "Disk", "Compression"]),
        layer(
            "Values",
            on: ["Mesh", "Links", "Runtime", "Model", "Session", "Store", "Security", "Replication"]),
        layer(
            "Fleet",
            on: [
                "Values", "Mesh", "Links", "Runtime", "Model", "Linux", "Settings", "Session", "Store",
                "Security", "Membership",
            ]),
        layer(
            "Shares",
            on: [
                "Values", "Mesh", "Links", "Runtime", "Model", "Linux", "Session", "Store", "Disk", "Blocks",
                "Compression",
            ]),
        layer("Publishing", on: ["Mesh", "Links", "Runtime", "Model", "Session", "Store"]),
        layer(
            "ControlServer",
            on: [
                "Messaging", "Exchanges", "Transfers", "Values", "Publishing", "Fleet", "Shares", "Mesh",
                "Links", "Runtime", "ControlProtocol", "Model", "Linux", "Settings", "Store", "Security",
                "Session", "Discovery", "Disk", "Membership", "Blocks",
            ]),
        layer(
            "Daemon",
            on: [
                "ControlServer", "Messaging", "Exchanges", "Transfers", "Values", "Publishing", "Fleet",
                "Shares", "Mesh", "Links", "Runtime", "Systemd", "Model", "Linux", "Settings", "Store",
                "Security",
            ]),
        .executableTarget(
            name: "peerd", dependencies: ["Daemon", "Runtime", "Systemd", "Model", "Linux", "Settings"]),

        .target(name: "ControlClient", dependencies: ["Model", "Linux", "ControlProtocol"]),
        .target(
            name: "CommandLineTool", dependencies: ["Model", "Linux", "ControlProtocol", "ControlClient"]),
        .executableTarget(name: "peerctl", dependencies: ["CommandLineTool", "Linux"]),
        .target(name: "PeerClient", dependencies: ["Model", "Linux", "ControlProtocol", "ControlClient"]),
        .systemLibrary(name: "MultipeerHeaders"),
        .target(name: "MultipeerConnectivity", dependencies: ["PeerClient", "MultipeerHeaders"]),

        .target(name: "TestSupport", path: "Tests/TestSupport"),
        .testTarget(name: "ModelTests", dependencies: ["Model", "TestSupport"]),
        .testTarget(name: "StoreTests", dependencies: ["Store", "TestSupport"]),
        .testTarget(name: "DiskTests", dependencies: ["Disk"]),
        .testTarget(name: "SecurityTests", dependencies: ["Security", "TestSupport"]),
        .testTarget(name: "SessionTests", dependencies: ["Session", "TestSupport"]),
        .testTarget(name: "RoutingTests", dependencies: ["Routing"]),
        .testTarget(name: "ControlProtocolTests", dependencies: ["ControlProtocol", "TestSupport"]),
        .testTarget(name: "SettingsTests", dependencies: ["Settings", "TestSupport"]),
        .testTarget(name: "DiscoveryTests", dependencies: ["Discovery"]),
        .testTarget(name: "SystemdTests", dependencies: ["Systemd"]),
        .testTarget(name: "MeshTests", dependencies: ["Mesh"]),
        .testTarget(name: "MessagingTests", dependencies: ["Messaging"]),
        .testTarget(name: "TransfersTests", dependencies: ["Transfers"]),
        .testTarget(name: "ValuesTests", dependencies: ["Values"]),
        .testTarget(name: "PublishingTests", dependencies: ["Publishing"]),
        .testTarget(name: "BlocksTests", dependencies: ["Blocks", "Compression"]),
        .testTarget(name: "MembershipTests", dependencies: ["Membership"]),
        .testTarget(name: "CommandLineToolTests", dependencies: ["CommandLineTool", "TestSupport"]),
    ]
)

// Only `make simulate` asks for the simulation, so that no other build waits for it.
if Context.environment["PEERD_SIMULATION"] != nil {
    package.targets += [
        .target(name: "SimulationHooks", path: "Tests/SimulationHooks"),
        .executableTarget(
            name: "Simulation",
            dependencies: [
                "SimulationHooks", "Daemon", "ControlProtocol", "Links", "Runtime", "Model", "Linux",
                "Settings",
                "Store", "Security", "Discovery", "Mesh", "Values", "CLinux",
            ], path: "Tests/Simulation"),
    ]
}
