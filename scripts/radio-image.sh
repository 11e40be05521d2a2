#!/usr/bin/env bash
# Prints the path of the folder with the kernel, initrd and disk that radio-vm.sh boots, building them
# first if need be. Building needs root.
set -euo pipefail

packages=linux-image-amd64,busybox-static,kmod,mount,iproute2,dbus,libssl3,libsqlite3-0,libxxhash0
packages+=,bluez,bluez-test-tools,iw,wpasupplicant,systemd,network-manager
packages+=,python3-pytest,python3-pytest-timeout,python3-xxhash
cache=${XDG_CACHE_HOME:-$HOME/.cache}/peerd
image=$cache/radio-image-$(cksum <"$0" | cut -d' ' -f1)
work=$image.partial
root=$work/root

fail() {
    echo "$1" >&2
    exit 1
}

install_debian() {
    local mirror
    # shellcheck disable=SC2016 # apt expands this itself.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    # Its maintainer scripts mount things; a mount namespace keeps those from outliving it.
    INITRD=No unshare --mount mmdebstrap --variant=essential --include="$packages" \
        --dpkgopt=force-unsafe-io bookworm "$root" ${mirror:+"$mirror"} >"$image.log" 2>&1 ||
        fail "mmdebstrap failed; see $image.log"
    rm -f "$root"/etc/{apt/sources.list,hostname,resolv.conf}
    mkdir "$root"/{job,project}
}

# It holds only what mounts the disk and the job, since Debian's own is slow to emulate.
print_initrd() {
    local tree=$work/tree module modules
    mkdir -p "$tree"/{dev,disk}
    cp "$root/bin/busybox" "$tree"
    modules=$(chroot "$root" modprobe --set-version "$(ls "$root/lib/modules")" --show-depends --all \
        virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p)
    echo '#!/busybox sh' >"$tree/init"
    while read -r module; do
        cp "$root$module" "$tree"
        echo "/busybox insmod /${module##*/}" >>"$tree/init"
    done < <(awk '/^insmod/ && !loaded[$2]++ { print $2 }' <<<"$modules")
    cat >>"$tree/init" <<'END'
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /disk
/busybox mount -t 9p -o trans=virtio,msize=262144 job /disk/job
exec /busybox switch_root /disk /bin/bash -e /job/init
END
    chmod +x "$tree/init"
    (cd "$tree" && find . | cpio --create --format=newc --quiet)
}

mkdir -p "$cache"
exec 9>"$image.lock"
flock 9
if [[ ! -d $image ]]; then
    [[ $EUID == 0 && $(uname -m) == x86_64 ]] || fail "Building $image needs root, on x86-64"
    echo "Building $image, which takes a few minutes" >&2
    rm -rf --one-file-system "$work"
    mkdir -p "$work/image"
    install_debian
    cp "$root"/boot/vmlinuz-* "$work/image/kernel"
    print_initrd >"$work/image/initrd"
    mke2fs -q -t ext4 -d "$root" "$work/image/disk" 3G >>"$image.log"
    mv "$work/image" "$image"
    rm -rf --one-file-system "$work"
fi
echo "$image"
