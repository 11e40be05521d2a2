# Usage: peerd --help | awk -v version=TEXT -f man-page.awk - TEMPLATE
#
# Fills in a template from docs/man. The line @OPTIONS@ becomes the options in the help, and @SETTINGS@
# becomes those that are settings, spelled as keys.

function roff(text) {
    gsub(/-/, "\\-", text)
    return text
}

function key_of(flag,    words, count, i, key) {
    count = split(substr(flag, 3), words, "-")
    for (i = 1; i <= count; i++) key = key toupper(substr(words[i], 1, 1)) substr(words[i], 2)
    return key
}

function entry(term, text) { return ".TP\n.B " roff(term) "\n\\&" roff(text) "\n" }

NR == FNR {
    if (/^  --/ && split($0, columns, /   */) == 3) {
        options = options entry(columns[2], columns[3])
        if (columns[2] != $1 && $1 != "--config") settings = settings entry(key_of($1) "=" $2, columns[3])
    }
    next
}
/^@OPTIONS@$/ { printf "%s", options; next }
/^@SETTINGS@$/ { printf "%s", settings; next }
{ sub(/@VERSION@/, version); print }
