// swift-tools-version: 6.1
import PackageDescription

let package = Package(
    name: "peerd",
    targets: [
        .target(name: "Model")
    ]
)
