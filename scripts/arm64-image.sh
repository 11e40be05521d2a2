#!/usr/bin/env bash
# Prints the path of the folder with the kernel, initrd, disk and ssh key of the machine that Tests/Arm64 boots,
# building them first if need be. It is Debian 13 with 16 KiB pages, as a Raspberry Pi 5 has. Run as root.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=linux-image-arm64-16k,initramfs-tools,systemd-sysv,udev,dbus,openssh-server
packages+=,libssl3t64,libsqlite3-0,libxxhash0,libstdc++6,libxml2,libcurl4t64
# Only what mounts the disk goes in the initrd, since Debian's own is slow to emulate.
# shellcheck disable=SC2016 # mmdebstrap gives the hook its argument.
small_initrd='mkdir -p "$1/etc/initramfs-tools/conf.d" && cd "$1/etc/initramfs-tools" &&
    echo MODULES=list >conf.d/small && printf "%s\n" virtio_pci virtio_blk ext4 >modules'

# The packages' own scripts run under qemu-user. With systemd, installing that has done this already.
handlers=/proc/sys/fs/binfmt_misc
[[ -e $handlers/register ]] || mount -t binfmt_misc binfmt_misc $handlers
[[ -e $handlers/qemu-aarch64 ]] || cat /usr/lib/binfmt.d/qemu-aarch64.conf >$handlers/register

root=$(QEMU_CPU=cortex-a72 scripts/debian-root.sh arm64-root trixie --variant=apt \
    --architectures=arm64 --include="$packages" --dpkgopt=force-confold --essential-hook="$small_initrd")
image=$root.image-$(cksum <scripts/arm64-image.sh | cut -d' ' -f1)

if [[ ! -d $image ]]; then
    rm -rf "$image.partial"
    mkdir -p "$image.partial" "$root/root/.ssh"
    .build/unpacked/usr/bin/ssh-keygen -q -t ed25519 -N '' -f "$image.partial/key"
    cp "$image.partial/key.pub" "$root/root/.ssh/authorized_keys"
    echo pi >"$root/etc/hostname"
    rm -f "$root"/etc/{apt/sources.list,resolv.conf}
    printf '%s\n' '[Match]' 'Type=ether' '[Network]' 'Address=192.0.2.200/24' \
        >"$root/etc/systemd/network/lan.network"
    ln -sf /usr/lib/systemd/system/systemd-networkd.service "$root/etc/systemd/system/multi-user.target.wants"
    cp "$root"/boot/vmlinuz-* "$image.partial/kernel"
    cp "$root"/boot/initrd.img-* "$image.partial/initrd"
    mke2fs -q -t ext4 -d "$root" "$image.partial/disk" 3G >&2
    mv "$image.partial" "$image"
fi
echo "$image"
