#!/usr/bin/env bash
# Usage: robot-hardware.sh poses | battery | limit SPEED | stop | goto X Y
#
# Stands in for a robot. Put your own programs in its place.
set -euo pipefail
export LC_ALL=C

case ${1-} in
poses)
    # The time, X and Y, about 10 times a second. Each line must be flushed as it is written.
    for ((x = 0; ; x++)); do
        echo "$EPOCHREALTIME $x 0"
        sleep 0.1
    done
    ;;
battery) echo 87% ;;
limit) echo "keeping under $2" ;;
stop) echo stopping ;;
goto) echo "going to $2 $3" ;;
*)
    echo "Usage: robot-hardware.sh poses | battery | limit SPEED | stop | goto X Y" >&2
    exit 2
    ;;
esac
