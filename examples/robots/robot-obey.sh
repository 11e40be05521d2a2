#!/usr/bin/env bash
# Usage: robot-obey.sh FOLDER SECONDS
#
# `peerctl watch` runs this for each command, with its text on standard input. It carries out each at most
# once, and none that has been on this robot for over SECONDS.
set -euo pipefail
export LC_ALL=C
cd "$1"

# With any other status the command would be tried again, and would hold up all that follow it.
give_up() {
    echo "command $PEERD_ID $1"
    exit 0
}

[[ -n $PEERD_SEQ && -z $PEERD_FILE ]] || give_up "is refused: it is not a stored message"
[[ ! -e begun || $(<begun) != "$PEERD_ID" ]] || give_up "is refused: it was begun before"

# --ttl ends on delivery, and the command may since have waited here, as through a night switched off.
# Both times are this robot's. A negative age means that its clock was set back, and the true one is unknown.
arrived=$(peerctl inbox --json --after $((PEERD_SEQ - 1)) --limit 1 | jq -r '.messages[0].time')
age=$(($(date +%s) - $(date +%s --date="$arrived")))
((age >= 0 && age <= $2)) || give_up "is refused: it is stale"

command=$(tr '\0' '?')
known='^(stop|goto -?[0-9]{1,6} -?[0-9]{1,6})$'
[[ $command =~ $known ]] || give_up "is refused: it is not known"

# On disk before the robot moves, since a command that a reboot cuts short comes again.
echo "$PEERD_ID" >begun
sync begun .

read -ra words <<<"$command"
robot-hardware.sh "${words[@]}" || give_up "has failed"
