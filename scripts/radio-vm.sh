#!/usr/bin/env bash
# Usage: radio-vm.sh COMMAND...
#
# Runs COMMAND as root in a new virtual machine, and exits with its status. The machine has Debian 12,
# the binaries from $PEERD_BIN or .build/release, and no network device. COMMAND starts in a read-only
# view of this checkout. qemu emulates the processor, so KVM is not needed.
set -euo pipefail

project=$(realpath "$(dirname "$0")/..")
binaries=${PEERD_BIN:-$project/.build/release}
seconds=${RADIO_SECONDS:-1800}

fail() {
    echo "$1" >&2
    exit 2
}

(($#)) || fail "Usage: radio-vm.sh COMMAND..."
[[ -x $binaries/peerd ]] || fail "There is no peerd in $binaries; run \`make build\`, or set PEERD_BIN"
image=$("$project/scripts/radio-image.sh")

# The machine sees this folder as /job, and runs its init as process 1.
job=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; wait; rm -rf "$job"' EXIT
cp "$binaries"/{peerd,peerctl} "$job"
cat >"$job/init" <<END
export PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8
trap 'busybox poweroff -f' EXIT
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/shm
mount -t tmpfs shm /dev/shm
mount -t tmpfs -o mode=755 run /run
mount -t 9p -o trans=virtio,msize=262144,ro project /project
ln -s /proc/self/fd /dev/fd
ip link set lo up
cp /job/peerd /job/peerctl /usr/bin
cd /project
set +e
${*@Q} </dev/null >>/job/output 2>&1
echo \$? >/job/status
END
touch "$job"/{output,console}

# qemu reads a doubled comma as a plain one.
timeout --foreground --kill-after=5 "$seconds" qemu-system-x86_64 \
    -nodefaults -nic none -display none -no-reboot -accel tcg -cpu max -smp 2 -m 1536 \
    -kernel "$image/kernel" -initrd "$image/initrd" -serial "file:$job/console" \
    -append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests' \
    -drive "if=virtio,format=raw,snapshot=on,file=${image//,/,,}/disk" \
    -virtfs "local,mount_tag=job,security_model=none,path=${job//,/,,}" \
    -virtfs "local,mount_tag=project,security_model=none,readonly=on,multidevs=remap,path=${project//,/,,}" \
    </dev/null &
tail --bytes=+1 --follow --sleep-interval=0.2 --pid=$! "$job/output" &
wait

if [[ ! -s $job/status ]]; then
    tail -n 20 "$job/console" >&2
    fail "The machine stopped early, or ran past RADIO_SECONDS=$seconds. The end of its console is above."
fi
exit "$(<"$job/status")"
