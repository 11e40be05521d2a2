#!/usr/bin/env bash
# Usage: robot-command.sh COMMAND [ROBOT...]
#
# Queues the command for those robots, or else for every trusted member of the group `robots`.
set -euo pipefail

if [[ -z ${1-} ]]; then
    echo "Usage: robot-command.sh COMMAND [ROBOT...]" >&2
    exit 2
fi
command=$1
shift
recipients=(--group=robots)
[[ $# == 0 ]] || recipients=("${@/#/--to=}")

# Always --queue, since a message that is sent without it can overtake those that wait.
printf %s "$command" | peerctl send "${recipients[@]}" --trusted --queue --ttl 30s --topic command -
