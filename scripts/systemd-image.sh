#!/usr/bin/env bash
# Prints the path of the Debian 12 image that Tests/Systemd boots, building it first if need be.
# It has no Swift and no apt sources. Run as root.
set -euo pipefail

packages=systemd,systemd-sysv,dbus,libpam-systemd,iproute2,ufw,firewalld,nftables
packages+=,libssl3,libsqlite3-0,libxxhash0,jq
cache=${XDG_CACHE_HOME:-$HOME/.cache}/peerd
image=$cache/systemd-image-$(cksum <"$0" | cut -d' ' -f1)

mkdir -p "$cache"
exec 9>"$image.lock"
flock 9
if [[ ! -d $image ]]; then
    echo "Building $image, which takes a few minutes" >&2
    # shellcheck disable=SC2016 # apt expands this itself.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    root=$image.partial
    rm -rf --one-file-system "$root"
    # Its maintainer scripts mount things; a mount namespace keeps those from outliving it.
    if ! unshare --mount debootstrap --variant=minbase --include="$packages" bookworm "$root" \
        ${mirror:+"$mirror"} >"$image.log" 2>&1; then
        echo "debootstrap failed; see $image.log" >&2
        exit 1
    fi
    systemctl --root="$root" --quiet disable firewalld ufw
    rm -f "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*_* \
        "$root"/etc/{apt/sources.list,hostname,resolv.conf} "$root/var/lib/dbus/machine-id"
    # Each machine makes its own ID at first boot.
    : >"$root/etc/machine-id"
    mv "$root" "$image"
fi
echo "$image"
