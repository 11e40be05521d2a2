#!/usr/bin/env bash
# Unpacks a released commit from git into the folder given, and builds it there as its own Makefile does.
# Neither step is repeated once it has succeeded. With RELEASED_BIN set, nothing is built.
# A third argument names a further target to make there.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$1
checkout=$2
# That names today's binaries, which the release's Makefile would take for its own.
unset PEERD_BIN

if [[ ! -d $checkout ]]; then
    git cat-file -e "$commit^{commit}" || {
        echo "This clone lacks the released commit $commit. Run: git fetch --unshallow" >&2
        exit 1
    }
    rm -rf "$checkout.new"
    mkdir --parents "$checkout.new/.build"
    git archive "$commit" | tar --extract --directory "$checkout.new"
    mv "$checkout.new" "$checkout"
fi

if [[ -z ${RELEASED_BIN:-} && ! -e $checkout/.build/built ]]; then
    make --directory "$checkout" build
fi
if [[ -n ${3:-} ]]; then make --directory "$checkout" "$3"; fi
