#!/usr/bin/env bash
# Usage: kiosk-status.sh
#
# Prints a line for each member of the group `kiosks`, by name: its ID, and the push that it shows.
set -euo pipefail

members=$(peerctl list --all --json | jq -c '.peers[] | select(any(.groups[]; . == "kiosks"))')
if [[ -z $members ]]; then
    echo "No peer is in the group kiosks" >&2
    exit 4
fi
# This fails whenever a kiosk is off, which the lines below report.
answers=$(peerctl request --json --group kiosks --trusted --timeout 5 version 2>/dev/null) || true

# A peer chooses its name and its answer, so invisible characters are replaced.
jq -r --slurpfile answers <(echo "$answers") '
    . as $peer | ($answers | map(select(.peer == $peer.id))[0]) as $answer
    | [.name, .id[:8],
        if .trusted | not then "(not trusted)"
        elif $answer.exit_status != 0 then "(no answer: \($answer.error.name // "failed"))"
        elif $answer.body == "" then "(nothing yet)"
        else $answer.body | rtrimstr("\n") end]
    | map(gsub("\\p{C}"; "?")) | join("\t")' <<<"$members" | sort -V
