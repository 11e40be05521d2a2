#!/usr/bin/env bash
# Usage: debian-root.sh NAME SUITE MMDEBSTRAP-OPTION...
#
# Prints the path of a folder that holds a Debian system, building it first unless one was made with these arguments.
# It needs no root where mmdebstrap can make a user namespace. The files then belong to the caller.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/peerd
root=$cache/$1-$(cksum <<<"$*" | cut -d' ' -f1)

mkdir -p "$cache"
exec 9>"$root.lock"
flock 9
if [[ ! -d $root ]]; then
    echo "Building $root, which takes a few minutes" >&2
    # shellcheck disable=SC2016 # apt expands this itself.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n '/^http/{p;q}')
    rm -rf "$root.partial"
    mkdir "$root.partial"
    if ! mmdebstrap --dpkgopt=force-unsafe-io "${@:3}" "$2" - ${mirror:+"$mirror"} 2>"$root.log" |
        tar --extract --numeric-owner --directory "$root.partial" --exclude='./dev/*'; then
        tail "$root.log" >&2
        echo "mmdebstrap failed; see $root.log" >&2
        exit 1
    fi
    mv "$root.partial" "$root"
fi
echo "$root"
