#!/usr/bin/env bash
# Usage: build-deb.sh DIRECTORY [ARCH]
#
# Packages the binaries in $PEERD_BIN, or else in .build/release, as DIRECTORY/peerd_VERSION_ARCH.deb.
# The Python library goes beside it, as python3-peerd.
# It works on a copy, since dpkg-buildpackage writes both in the source folder and beside it.
set -euo pipefail

project=$(dirname "$0")/..
output=$1
architecture=${2:-$(dpkg --print-architecture)}
PEERD_BIN=$(realpath "${PEERD_BIN:-$project/.build/release}")
export PEERD_BIN
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

mkdir -p "$work/peerd" "$output"
cp -r "$project"/{README.md,config,debian,docs,scripts,systemd} "$work/peerd"
# Trying an example leaves things beside it.
tar -C "$project" -c --exclude='.*' --exclude=__pycache__ examples clients | tar -C "$work/peerd" -x
if ! (cd "$work/peerd" && dpkg-buildpackage --build=binary --host-arch "$architecture" --no-sign --no-check-builddeps) \
    >"$work/log" 2>&1; then
    cat "$work/log" >&2
    exit 1
fi
rm -f "$output"/{,python3-}peerd_*.deb
mv "$work"/{,python3-}peerd_*.deb "$output"
echo "$output"/peerd_*.deb
