#!/bin/sh
# Replaces the config with standard input in one step, and then reports what it holds.
set -eu

file=/var/lib/kiosk/config
cat >"$file.new"
sync "$file.new"
mv "$file.new" "$file"
# Tell your viewer here, so that the report means that the config is in use.
peerctl set status/config - <"$file"
