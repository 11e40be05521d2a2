#!/bin/sh
# Usage: save-note.sh FOLDER
#
# `peerctl watch` runs this for each message, with the body on standard input. If it fails, or the
# machine does, it is run again for the same message, so doing it twice must do no harm.
set -eu
cd "$1"

# A live message has no number, and the body of a file's message is only its name.
[ -n "$PEERD_SEQ" ] && [ -z "$PEERD_FILE" ] || exit 0

# The inbox's number names the file, since the sender chooses the body, PEERD_NAME and PEERD_TOPIC.
cat >.new
sync .new
mv .new "$PEERD_SEQ.txt"
sync .
echo "saved note $PEERD_SEQ from $PEERD_FROM"
