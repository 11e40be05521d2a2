#!/usr/bin/env bash
# Builds the Swift example and the library's tests as a stranger would: in a package outside the checkout,
# which depends on a tagged git repository of peerd. Leaves the programs in the folder given.
# A second argument names another checkout, whose example, tests and page are built against this library.
set -euo pipefail
cd "$(dirname "$0")/.."

output=$(realpath --canonicalize-missing "$1")
programs=${2:-.}
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT

# The repository is made of the working tree, so that what is not committed yet is tested too.
mkdir "$work/peerd"
cp --recursive Package.swift Sources "$work/peerd"
git=(env GIT_CONFIG_GLOBAL=/dev/null git -C "$work/peerd" -c user.name=test -c user.email=test@localhost)
"${git[@]}" init --quiet --initial-branch main
"${git[@]}" add --all
"${git[@]}" commit --quiet --message peerd
"${git[@]}" tag 1.0.0

mkdir --parents "$work/thermostat/Tests"
cp --recursive "$programs/examples/swift/Sources" "$work/thermostat"
cp --recursive "$programs/Tests/Library" "$work/thermostat/Tests"
apps=(chat multipeer-app)
cp --recursive examples/chat/Sources/chat "$work/thermostat/Sources"
cp --recursive Tests/Multipeer "$work/thermostat/Sources/multipeer-app"
{
    sed "s|name: \"peerd\", path: \"../..\"|url: \"file://$work/peerd\", from: \"1.0.0\"|" "$programs/examples/swift/Package.swift"
    echo 'package.targets += [.testTarget(name: "Library", dependencies: package.targets[0].dependencies)]'
    for app in "${apps[@]}"; do
        echo "package.targets += [.executableTarget(name: \"$app\", dependencies: [.product(name: \"MultipeerConnectivity\", package: \"peerd\")])]"
    done
} >"$work/thermostat/Package.swift"

# Each example on the library's page must compile.
awk '
    BEGIN { print "import Foundation\nimport PeerClient\nprivate let peerd = PeerClient()" }
    /^```/ && inside { print "}"; inside = 0; next }
    inside && !/^import / { print }
    /^```swift$/ { print "func exampleAtLine" NR "() async throws {"; inside = 1 }
' "$(find "$programs/docs" -name swift.md)" >"$work/thermostat/Tests/Library/Page.swift"

swift build --package-path "$work/thermostat" --build-tests --disable-dependency-cache -Xswiftc -warnings-as-errors

mkdir --parents "$output"
for name in thermostat "${apps[@]}"; do cp "$work/thermostat/.build/debug/$name" "$output"; done
cp "$work/thermostat/.build/debug/thermostatPackageTests.xctest" "$output/library-tests"
