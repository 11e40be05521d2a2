// swift-tools-version: 6.0
import PackageDescription

// On Apple's systems the same source uses their own framework.
let package = Package(
    name: "chat",
    dependencies: [.package(name: "peerd", path: "../..")],
    targets: [
        .executableTarget(
            name: "chat",
            dependencies: [
                .product(
                    name: "MultipeerConnectivity", package: "peerd", condition: .when(platforms: [.linux]))
            ])
    ]
)
