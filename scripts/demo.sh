#!/usr/bin/env bash
# Three machines meet and talk, on a network that exists only inside this script:
#
#     alice ──┐
#     bob ────┼── switch
#     carol ──┘
#
# The script is process 1 of its own namespaces and writes only to memory, so the kernel removes
# every process, link and file when it ends, however it ends.
set -euo pipefail

if (($$ != 1)); then
    private=(unshare --net --mount --pid --fork --kill-child --mount-proc)
    ((EUID == 0)) || private+=(--map-root-user)
    if ! "${private[@]}" true; then
        echo "This system does not let you make namespaces. Try: sudo $0" >&2
        exit 1
    fi
    exec "${private[@]}" "$BASH" "$0"
fi
trap 'exit 130' INT TERM HUP

binaries=${PEERD_BIN:-$(dirname "$0")/../.build/release}
if [[ ! -x $binaries/peerd ]]; then
    echo "There is no peerd in $binaries. Run: make build" >&2
    exit 1
fi
scratch=/dev/shm
mount -t tmpfs demo $scratch
mkdir $scratch/bin
mount --bind "$binaries" $scratch/bin
export PATH=$scratch/bin:/usr/sbin:/usr/bin:/sbin:/bin
unset PEERD_SOCKET XDG_RUNTIME_DIR

bold='' dim='' plain=''
if [[ -t 1 && -z ${NO_COLOR-} ]]; then bold=$'\e[1m' dim=$'\e[2m' plain=$'\e[0m'; fi

declare -A machines daemons

# Gives NAME its own network, /run and /var/lib, so that peerd needs no options there.
add_machine() {
    local name=$1 address=$2
    read -r "machines[$name]" < <(unshare --net --mount sh -c 'echo $$; exec sleep infinity')
    ip link add name "$name" up master switch type veth peer name eth0 netns "${machines[$name]}"
    inside "$name" "
        for folder in /run /var/lib /etc/peerd; do [ ! -d \$folder ] || mount -t tmpfs demo \$folder; done
        ip link set lo up
        ip address add $address/24 dev eth0
        ip link set eth0 up"
}

inside() { nsenter --target "${machines[$1]}" --net --mount sh -ec "$2"; }

say() { printf '\n%s# %s%s\n' "$dim" "$1" "$plain"; }

prompt() { printf '%s%s$ %s%s\n' "$bold" "$1" "$2" "$plain"; }

run() {
    prompt "$1" "$2"
    inside "$1" "$2"
}

start() {
    prompt "$1" "peerd --name $1 &"
    daemons[$1]=$(inside "$1" "peerd --name $1 >>$scratch/$1.log 2>&1 & echo \$!")
    for _ in {1..100}; do
        inside "$1" "peerctl id" &>/dev/null && return
        sleep 0.05
    done
    cat "$scratch/$1.log" >&2
    exit 1
}

stop() {
    prompt "$1" "kill ${daemons[$1]}"
    kill "${daemons[$1]}"
    timeout 10 tail --pid "${daemons[$1]}" --sleep-interval 0.05 --follow /dev/null
}

ip link add name switch up type bridge mcast_snooping 0
add_machine alice 192.0.2.1
add_machine bob 192.0.2.2
add_machine carol 192.0.2.3

say "Three machines on a private network start peerd. There is no server and no configuration."
start alice
start bob
start carol

say "They find each other and connect."
run alice "peerctl wait --count 2 --timeout 10"
run alice "peerctl list"
run alice "peerctl ping bob"

say "A send succeeds only once the other side has stored the message."
run alice "peerctl send bob hello"
run carol "printf 'one\\ntwo\\n' | peerctl send bob --lines"
run bob "peerctl inbox"

say "A peer is its key. Strangers are guests, with limits, until their ID is trusted."
prompt alice "peerctl id"
id=$(inside alice "peerctl id")
echo "$id"
run bob "peerctl trust $id"
run bob "peerctl list"

say "Scripts get JSON."
run bob "peerctl send alice hi back"
run alice "peerctl watch --type message --after 0 --count 1 --json"

say "A peer that stops leaves the list."
stop carol
run alice "peerctl list"
