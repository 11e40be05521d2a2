#!/usr/bin/env bash
# Usage: fuzz.sh [--check]
#
# Builds the targets in Tests/Fuzz with libFuzzer and the address sanitizer, runs them, and fails on a
# finding. With --check it only type-checks them. docs/internals/testing.md describes the variables.
set -euo pipefail

cd "$(dirname "$0")/.."
work=$PWD/.build/fuzz
fuzzer=$work/fuzzer
# Each after those that it imports.
modules=(Model Linux Discovery Session ControlProtocol Settings Disk Routing Replication Membership)
modules+=(Security Compression Blocks ControlClient PeerClient MultipeerConnectivity)
swiftc=(swiftc -swift-version 6 -parse-as-library -enable-testing -warnings-as-errors
    -whole-module-optimization -I Sources/CLinux -I Sources/CXXHash -I Sources/COpenSSL -I Sources/CZstd
    -I Sources/MultipeerHeaders)

# Usage: compile MODULE FOLDER FLAG...
compile() {
    local sources package=peerd
    # Its headers make it a system module, and the compiler lets no package import one of its own.
    if [[ $1 == MultipeerConnectivity ]]; then package=multipeer; fi
    mapfile -t sources < <(find "$2" -name '*.swift' | sort)
    "${swiftc[@]}" -module-name "$1" -package-name "$package" "${@:3}" "${sources[@]}"
}

type_check() {
    local module output=$work/check
    mkdir -p "$output"
    for module in "${modules[@]}"; do
        compile "$module" "Sources/$module" -I "$output" -emit-module -o "$output/$module.swiftmodule" \
            -Xfrontend -experimental-skip-non-inlinable-function-bodies
    done
    compile Fuzz Tests/Fuzz -I "$output" -typecheck
}

build() {
    local module folder objects=() inputs=(scripts/fuzz.sh) output=$work/modules
    local sanitize='-sanitize=fuzzer,address'
    mkdir -p "$output"
    for module in "${modules[@]}" Fuzz; do
        folder=Sources/$module
        if [[ $module == Fuzz ]]; then folder=Tests/Fuzz; fi
        inputs+=("$folder")
        objects+=("$output/$module.o")
        if [[ ! -e ${objects[-1]} || -n $(find "${inputs[@]}" -newer "${objects[-1]}") ]]; then
            echo "Compiling $module"
            compile "$module" "$folder" -I "$output" -O -g "$sanitize" -c -o "${objects[-1]}" \
                -emit-module-path "$output/$module.swiftmodule"
        fi
    done
    swiftc "$sanitize" -use-ld=lld "${objects[@]}" -o "$fuzzer"
}

# Prints one line of figures, after the report of a finding if there is one.
run_target() {
    export FUZZ_TARGET=$1
    local max_bytes status=0 TIMEFORMAT='%0U %0S' user system
    mkdir -p "$work/$1/corpus"
    cd "$work/$1"
    # This step exits with its seeds still in memory.
    max_bytes=$(FUZZ_PREPARE=1 ASAN_OPTIONS=detect_leaks=0 "$fuzzer")
    { time "$fuzzer" corpus -dict=dictionary -max_len="$max_bytes" -max_total_time="${FUZZ_SECONDS:-600}" \
        -timeout=20 -rss_limit_mb=1024 -malloc_limit_mb=64 -print_final_stats=1 >log 2>&1; } 2>seconds ||
        status=$?
    read -r user system <seconds
    if ((status != 0)); then grep -v '^#[0-9]\|^"\|NEW_FUNC' log | tail -n 60 | swift demangle --simplified; fi
    awk -v target="$1" -v cpu=$((user + system)) -v status="$status" -v folder="$PWD" '
        $3 == "cov:" { edges = $4 }
        /^stat::number_of_executed_units/ { runs = $2 }
        /^stat::peak_rss_mb/ { memory = $2 }
        END {
            printf "%-10s %9d runs %6d edges %4d s of CPU %4d MiB  %s\n", target, runs, edges, cpu, memory,
                status ? "FAILED; see " folder : "ok"
        }' log
    ((status == 0))
}

# A finding must repeat from its input alone, and a trap must reach libFuzzer.
export SWIFT_DETERMINISTIC_HASHING=1 SWIFT_BACKTRACE=enable=no ASAN_OPTIONS=quarantine_size_mb=32
export LSAN_OPTIONS="suppressions='$PWD/Tests/Fuzz/leaks.supp':print_suppressions=0"
unset FUZZ_TARGET FUZZ_PREPARE CREDENTIALS_DIRECTORY

case ${1:-} in
--check) type_check ;;
--run) run_target "$2" ;;
*)
    build
    known=$("$fuzzer")
    for target in ${FUZZ_TARGETS:-}; do
        if ! grep -qxF -- "$target" <<<"$known"; then
            echo "There is no target $target; choose from: ${known//$'\n'/ }" >&2
            exit 2
        fi
    done
    xargs -n 1 -P "${FUZZ_JOBS:-$(nproc)}" scripts/fuzz.sh --run <<<"${FUZZ_TARGETS:-$known}"
    ;;
esac
