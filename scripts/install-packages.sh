#!/usr/bin/env bash
# Usage: install-packages.sh [--unpack DIRECTORY] PACKAGE...
#        install-packages.sh --offered PACKAGE
#
# Installs those of the Debian packages that are missing. With --unpack it only extracts their files
# into DIRECTORY and installs their libraries, which suits a package whose installation would start a service.
# With --offered it prints the version that would be installed, if there is one.
set -euo pipefail

fail() {
    echo "$1" >&2
    exit 1
}

can_be_root() { ((EUID == 0)) || command -v sudo >/dev/null; }

apt_as_root() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
    if ((EUID == 0)); then
        "${command[@]}"
    elif command -v sudo >/dev/null; then
        sudo "${command[@]}"
    else
        fail "There is no sudo here. Run this as root, then try again: apt-get $*"
    fi
}

install_missing() {
    local package missing=()
    for package; do
        # Since Debian 13, many libraries have t64 after their names. apt takes either name.
        { dpkg-query --show --showformat '${db:Status-Status}\n' "$package"{,t64} 2>/dev/null || true; } |
            grep -x installed >/dev/null || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    can_be_root || fail "There is no sudo here. Run this as root, then try again:
    apt-get update && apt-get install --no-install-recommends ${missing[*]}"
    echo "Installing ${missing[*]}"
    apt_as_root update
    apt_as_root install --yes --no-install-recommends "${missing[@]}"
}

candidate() { LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9].*\)/\2/p'; }

download() {
    # apt's own unprivileged user may be unable to write here.
    (cd "$downloads" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1")
}

unpack_missing() {
    local directory=$1 package libraries
    shift
    downloads=$(mktemp -d)
    trap 'rm -rf "$downloads"' EXIT
    mkdir -p "$directory"
    for package; do
        [[ -e $directory/$package.unpacked ]] && continue
        echo "Unpacking $package in $directory"
        if ! download "$package" 2>/dev/null; then
            # The package lists are missing or stale.
            apt_as_root update
            download "$package"
        fi
        dpkg-deb --extract "$downloads/$package"_*.deb "$directory"
        dpkg-deb --field "$downloads/$package"_*.deb Depends | tr , '\n' |
            awk '$1 ~ /^lib/ { print $1 }' >"$directory/$package.unpacked"
    done
    mapfile -t libraries < <(cd "$directory" && sort --unique "${@/%/.unpacked}")
    install_missing "${libraries[@]}"
}

if ! command -v apt-get >/dev/null; then
    [[ ${1-} == --unpack ]] && shift 2
    echo "There is no apt-get here; going on as if this system's equivalents are installed: $*" >&2
elif [[ ${1-} == --offered ]]; then
    # The package lists may be missing.
    [[ -n $(candidate "$2") ]] || apt_as_root update >&2
    candidate "$2"
elif [[ ${1-} == --unpack ]]; then
    unpack_missing "${@:2}"
else
    install_missing "$@"
fi
