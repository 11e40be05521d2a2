// swift-tools-version: 6.1
import PackageDescription

let package = Package(
    name: "peerd",
    targets: [
        .systemLibrary(name: "CLinux"),
        .systemLibrary(name: "COpenSSL"),
        .systemLibrary(name: "CSQLite"),
        .systemLibrary(name: "CSystemd"),

        .target(name: "Model"),
        .target(name: "Linux", dependencies: ["Model", "CLinux"]),
        .target(name: "ControlProtocol", dependencies: ["Model"]),
    ]
)
