#!/usr/bin/env bash
# Runs `make demo` and `make test` on a clone of the last commit, in a Debian 13 that has only make and git. Then it
# builds and installs the package there. Run as root.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1-} != --inside ]]; then
    image=$(scripts/debian-root.sh fresh-root trixie --variant=apt --include=make,git)
    work=$(mktemp --directory "$image.XXXXXX")
    trap 'echo "The system is left in $work/root, for you to look at and delete" >&2' ERR
    cp --archive "$image" "$work/root"
    git clone --quiet --bare . "$work/root/srv/peerd.git"
    # It installs packages through this machine's network, and so needs its resolver and its authorities.
    cp --remove-destination /etc/{resolv.conf,hosts} "$work/root/etc"
    if [[ -d /usr/local/share/ca-certificates ]]; then
        cp --recursive /usr/local/share/ca-certificates "$work/root/usr/local/share"
    fi
    # No package may start its service on that network.
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$work/root/usr/sbin/policy-rc.d"
    unshare --mount --pid --fork --kill-child scripts/test-fresh.sh --inside "$work/root"
    rm -rf --one-file-system "$work"
    exit
fi

# chroot alone will not do: the tests enter mount namespaces, which would take them out of it.
mount --bind "$2" "$2"
cd "$2"
mount -t proc proc proc
mount --rbind /dev dev
mount --rbind /sys sys
mount --no-mtab --move . /
chroot . env --ignore-environment HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin bash -ec '
    git clone --quiet file:///srv/peerd.git /root/peerd
    cd /root/peerd
    make demo
    make test
    make deb
    apt-get install --yes ./.build/deb/peerd_*.deb
    peerctl --version'
