#!/usr/bin/env bash
# Usage: build-arm64.sh release|tests
#
# Cross-compiles the programs or the unit tests into .build/arm64. Run it through in-cross-root.sh.
set -euo pipefail

output=$PWD/.build/arm64
runtime=/opt/arm64/usr/libexec/swift/lib/swift
mkdir -p "$output/static"

if [[ $1 == release ]]; then
    # The Makefile gives the reasons for these flags.
    ln -sf /usr/lib/gcc/aarch64-linux-gnu/*/libstdc++.a "$output/static"
    flags=(-c release --static-swift-stdlib -Xlinker "-L$output/static" -Xlinker --no-export-dynamic)
    runtime+=_static
else
    flags=(--build-tests)
fi

cat >"$output/$1.json" <<END
{"version": 1, "target": "aarch64-unknown-linux-gnu", "sdk": "/", "toolchain-bin-dir": "/usr/libexec/swift/bin",
 "extra-cc-flags": ["-fPIC"], "extra-cpp-flags": [], "extra-swiftc-flags": ["-resource-dir", "$runtime", "-use-ld=lld"]}
END
swift build --scratch-path "$output" --destination "$output/$1.json" -Xswiftc -warnings-as-errors "${flags[@]}"

# The tests load Swift's libraries, which the machine that runs them does not have.
if [[ $1 == tests ]]; then (cd "$runtime/linux" && tar --create --dereference --file "$output/runtime.tar" ./*.so); fi
