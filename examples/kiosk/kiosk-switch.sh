#!/usr/bin/env bash
# Usage: kiosk-switch.sh ROOT
#
# `peerctl watch` runs this for each push, until it exits 0. It makes ROOT/current a link to a whole copy
# of the pushed folder, under the push's name, and makes the file ROOT/reload. The daemon's copy goes last,
# so after a crash at any step the next run does it all again.
set -euo pipefail
cd "$1"

# Either a plain message, or a push that was finished just before a crash.
[[ -e $PEERD_FILE ]] || exit 0
name=${PEERD_FILE##*/}

# Skipping such a push frees its space without needing any, and keeps stale content off the screen.
has_newer_push() {
    local file
    while IFS= read -rd '' file; do
        [[ ! -d $file ]] || return 0
    done < <(peerctl inbox --json --topic "$PEERD_TOPIC" --from "$PEERD_FROM" --after "$PEERD_SEQ" |
        jq -j '.messages[] | select(.trusted and .file) | .file + "\u0000"')
    return 1
}

switch() {
    local old new
    # This leaves the copy on show, so there are never more than two.
    for old in copy.*; do
        [[ $old -ef current/.. ]] || rm -rf "$old"
    done
    new=$(mktemp -d copy.XXXXXXXX)
    cp -RT -- "$PEERD_FILE" "$new/$name"
    chmod -R a+rX "$new"
    ln -sfn "$new/$name" next
    sync -f .
    mv -T next current
    touch reload
    sync -f .
}

if [[ ! -d $PEERD_FILE ]]; then
    echo "dropping push $PEERD_SEQ, which is not a folder"
elif has_newer_push; then
    echo "dropping push $PEERD_SEQ, since a newer one has come"
else
    switch
    echo "showing push $PEERD_SEQ, ${name@Q}, from $PEERD_FROM"
fi

# The sender chose the name, so it goes into the JSON as base64.
encoded=$(printf %s "$name" | base64 -w0)
peerctl call file.remove "{\"from\": \"$PEERD_FROM\", \"name_base64\": \"$encoded\"}" >/dev/null
