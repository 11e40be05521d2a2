#!/bin/sh
# Replaces the config with standard input in one step, and then reports what it holds.
set -eu

# A value that goes leaves the last config in place.
[ "$PEERD_TYPE" = value ] || exit 0
# `watch` gives each version once. After a failure it is ended, so that the unit restarts and is given it again.
trap '[ $? = 0 ] || kill "$PPID"' EXIT

file=/var/lib/kiosk/config
cat >"$file.new"
sync "$file.new"
mv "$file.new" "$file"
# Tell your viewer here, so that the report means that the config is in use.
peerctl set status/config - <"$file"
