#!/usr/bin/env bash
# Makes sure that there is a Swift which can build peerd. It installs Debian's if that is new enough.
set -euo pipefail

oldest=6.0

is_new_enough() { [[ -n $1 ]] && printf '%s\n' "$oldest" "$1" | sort --version-sort --check=quiet; }

explain() {
    cat >&2 <<END
peerd needs Swift $oldest or later, and $1. Do one of these, then try again:
  - Install a toolchain as https://www.swift.org/install/linux/ says, and put its usr/bin first in PATH.
  - Use Debian 13 or later, whose package swiftlang is then installed for you.
END
    exit 1
}

if command -v swiftc >/dev/null; then
    found=$(swiftc --version 2>&1 | sed -n 's/.*Swift version \([0-9.]*\).*/\1/p') || true
    is_new_enough "$found" || explain "$(command -v swiftc) ${found:+is version }${found:-does not run}"
    exit
fi

command -v apt-get >/dev/null || explain "there is none in PATH"
offered=$("$(dirname "$0")/install-packages.sh" --offered swiftlang)
is_new_enough "$offered" || explain "this system's package swiftlang ${offered:+is version }${offered:-does not exist}"
exec "$(dirname "$0")/install-packages.sh" swiftlang
