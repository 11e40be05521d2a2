#!/usr/bin/env bash
# Usage: kiosk-push.sh FOLDER [KIOSK...]
#
# Queues the folder for those kiosks, or else for every trusted member of the group `kiosks`. One that is
# off gets it when it is back. If a member is left out, this exits 1 after queueing it for the others.
set -euo pipefail

if [[ ! -d ${1-} ]]; then
    echo "Usage: kiosk-push.sh FOLDER [KIOSK...]" >&2
    exit 2
fi
folder=$(realpath -- "$1")
shift
if [[ -z $(find "$folder" -type f -print -quit) ]]; then
    echo "${folder@Q} has no files, and would blank the kiosks" >&2
    exit 2
fi
recipients=(--group=kiosks)
[[ $# == 0 ]] || recipients=("${@/#/--to=}")

# A name is free again once a kiosk has removed that folder. With a name for each push, a kiosk that
# repeats an old message after a crash cannot take a later push for it.
title=$(printf %s "${folder##*/}" | tr -c 'A-Za-z0-9._-' _)
name=$(date +%FT%H%M%S)-${title:0:40}-$(head -c 8 /proc/sys/kernel/random/uuid)

before=$(peerctl transfers --json)
sent=$(peerctl send-file --json "${recipients[@]}" --trusted --queue --topic kiosk --name "$name" "$folder")
ids=$(jq -c '[.results[].peer]' <<<"$sent")

# Otherwise a kiosk that stays off would keep every push on this disk. Cancelling drops a push for all who
# lack it, so they must all be getting this one. It fails for a push that has just finished.
jq -r --argjson ids "$ids" '.transfers | map(select(.direction == "send" and .topic == "kiosk"
    and .state != "finished" and .state != "failed"))
    | group_by(.id)[] | select(map(.peer) - $ids == []) | .[0].id' <<<"$before" |
    while read -r id; do peerctl cancel "$id" &>/dev/null || true; done

# peers CONDITION: a line for each. A peer chooses its own name, so invisible characters are replaced.
peers() {
    peerctl list --all --json | jq -r --argjson ids "$ids" ".peers[] | select($1)"'
        | "  \(.name | gsub("\\p{C}"; "?")) (\(.id[:8]))"' | sort -V
}

echo "Queued $name for:"
peers ".id | IN(\$ids[])"
[[ $# == 0 ]] || exit 0
left_out=$(peers "any(.groups[]; . == \"kiosks\") and (.id | IN(\$ids[]) | not)")
if [[ -n $left_out ]]; then
    printf 'Left out, as not trusted:\n%s\n' "$left_out" >&2
    exit 1
fi
