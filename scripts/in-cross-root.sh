#!/usr/bin/env bash
# Usage: in-cross-root.sh COMMAND...
#
# Runs COMMAND on this checkout, in a Debian 13 that builds for arm64 and has no network. A cross-compiler must be of
# the same release as the Swift runtime that it links, so this machine's own Swift will not do.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=swiftlang,g++,make,debhelper,dpkg-dev,binutils-aarch64-linux-gnu,qemu-user
for library in libc6 libstdc++-14 libsystemd libssl libsqlite3 libxxhash libzstd; do
    packages+=,$library-dev:arm64
done
# Swift's packages for two architectures conflict, so those for arm64 are only unpacked.
# shellcheck disable=SC2016 # mmdebstrap gives the hook its argument.
unpack_swift='chroot "$1" sh -ec "cd /tmp; apt-get download swiftlang:arm64 libswiftlang:arm64
    for package in *.deb; do dpkg-deb --extract \$package /opt/arm64; rm \$package; done
    rm -r /opt/arm64/usr/libexec/swift/bin"'

scripts/install-packages.sh mmdebstrap uidmap debian-archive-keyring bubblewrap
root=$(scripts/debian-root.sh cross-root trixie --variant=apt --architectures=amd64,arm64 \
    --include="$packages" --customize-hook="$unpack_swift")

if ! bwrap --ro-bind "$root" / --unshare-net true; then
    echo "This system lets only root make namespaces, as Ubuntu does. Run the same command with sudo." >&2
    exit 1
fi
exec bwrap --ro-bind "$root" / --proc /proc --dev /dev --tmpfs /tmp --bind . /mnt --chdir /mnt \
    --unshare-net --unshare-pid --die-with-parent --clearenv \
    --setenv HOME /tmp --setenv LANG C.UTF-8 --setenv PATH /usr/bin "$@"
