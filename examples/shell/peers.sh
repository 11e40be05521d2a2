#!/usr/bin/env bash
# Usage: peers.sh list | send PEER TEXT | follow
#
# Speaks peerd's control protocol with socat and jq: a line of JSON goes in, and lines of JSON come out.
set -euo pipefail

socket=${XDG_RUNTIME_DIR:-/run}/peerd/peerd.sock
[[ -S $socket ]] || socket=/run/peerd/peerd.sock
socket=${PEERD_SOCKET:-$socket}

# Peers choose their names and messages. `quoted` makes such text safe for a terminal: tojson escapes
# ASCII's control characters, and the others, with the marks that reorder text, become U+FFFD.
definitions='
    def steers: (127 <= . and . <= 159) or . == 1564 or . == 8206 or . == 8207
        or (8232 <= . and . <= 8238) or (8294 <= . and . <= 8297);
    def harmless: explode | map(if . < 32 or steers then 65533 else . end) | implode;
    def quoted: tojson | harmless;
    def fail: "peers.sh: \(harmless)\n" | halt_error(1);
    def checked: if .error then .error.message | fail else . end;
'

# Sends the request on standard input, and prints what the jq filter $1 makes of the result.
call() {
    socat -t 60 - "UNIX-CONNECT:\"$socket\"" | jq -nr "$definitions
        first(inputs) // (\"no answer from peerd\" | fail) | checked | .result | $1"
}

list() {
    echo '{"id": 1, "method": "peer.list"}' | call '.peers[] | "\(.id[:8]) \(.state) \(.name | quoted)"'
}

# jq builds the request, so quotes in the arguments stay text. Base64 carries any bytes.
send() {
    printf %s "$2" | base64 -w0 |
        jq -cRs --arg to "$1" '{id: 1, method: "message.send", params: {to: $to, body_base64: .}}' |
        call '.results[].status'
}

# With ignoreeof, socat stays until the daemon goes away.
follow() {
    echo '{"id": 1, "method": "event.subscribe", "params": {"types": "message"}}' |
        socat -,ignoreeof "UNIX-CONNECT:\"$socket\"" | jq -nr --unbuffered "$definitions"'
            (inputs | checked |
                if .id then "waiting for messages"
                elif .params.type == "gap" then "missed \(.params.missed) messages"
                else .params | "\(.from[:8]) \(.name | quoted): " +
                    if .body then .body | quoted else "base64 \(.body_base64)" end
                end),
            ("no connection to peerd" | fail)'
}

case ${1-}/$# in
    list/1 | send/3 | follow/1) "$@" ;;
    *)
        echo "Usage: peers.sh list | send PEER TEXT | follow" >&2
        exit 2
        ;;
esac
