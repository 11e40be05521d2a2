#!/usr/bin/env bash
# Usage: kiosk-push.sh FOLDER
#
# Queues the folder for every trusted member of the group `kiosks`. One that is off gets it when it is back.
set -euo pipefail

if [[ $# != 1 || ! -d $1 ]]; then
    echo "Usage: kiosk-push.sh FOLDER" >&2
    exit 2
fi

unfinished_pushes() {
    peerctl transfers --json | jq -r '[.transfers[] | select(.direction == "send" and .topic == "kiosk"
        and .state != "finished" and .state != "failed") | .id] | unique[]'
}

older=$(unfinished_pushes)

# A name is free again once a kiosk has removed that folder. With a name for each push, a kiosk that
# repeats an old message after a crash cannot take a later push for it.
name=push-$(cat /proc/sys/kernel/random/uuid)
peerctl send-file --group kiosks --trusted --queue --topic kiosk --name "$name" -- "$1/"

# Otherwise a kiosk that stays off would keep every push on this disk. One may have just finished.
for id in $older; do
    peerctl cancel "$id" &>/dev/null || true
done
echo "Queued. To see which kiosks have it: peerctl transfers"
