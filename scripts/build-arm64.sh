#!/usr/bin/env bash
# Usage: build-arm64.sh release|tests
#
# Cross-compiles the programs into .build/arm64, or the unit tests, which it then runs. Run it through in-cross-root.sh.
set -euo pipefail

output=$PWD/.build/arm64
runtime=/opt/arm64/usr/libexec/swift/lib/swift
mkdir -p "$output/static"

if [[ $1 == release ]]; then
    # The Makefile gives the reasons for these flags.
    ln -sf /usr/lib/gcc/aarch64-linux-gnu/*/libstdc++.a "$output/static"
    flags=(-c release --static-swift-stdlib --disable-local-rpath -Xlinker "-L$output/static" -Xlinker --no-export-dynamic)
    runtime+=_static
else
    flags=(--build-tests)
fi

cat >"$output/$1.json" <<END
{"version": 1, "target": "aarch64-unknown-linux-gnu", "sdk": "/", "toolchain-bin-dir": "/usr/libexec/swift/bin",
 "extra-cc-flags": ["-fPIC"], "extra-cpp-flags": [], "extra-swiftc-flags": ["-resource-dir", "$runtime", "-use-ld=lld"]}
END
swift build --scratch-path "$output" --destination "$output/$1.json" -Xswiftc -warnings-as-errors "${flags[@]}"

# A whole emulated machine would take over half an hour for them.
if [[ $1 == tests ]]; then
    qemu-aarch64 -cpu cortex-a72 -E "LD_LIBRARY_PATH=$runtime/linux" "$output/debug/peerdPackageTests.xctest" \
        --testing-library swift-testing
fi
