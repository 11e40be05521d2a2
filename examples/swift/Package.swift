// swift-tools-version: 6.0
import PackageDescription

let package = Package(
    name: "thermostat",
    // Outside this checkout, name the repository: .package(url: "…/peerd.git", branch: "main")
    dependencies: [.package(name: "peerd", path: "../..")],
    targets: [
        .executableTarget(name: "thermostat", dependencies: [.product(name: "PeerClient", package: "peerd")])
    ]
)
