#!/usr/bin/env bash
# Tests today's binaries against one release: first Tests/Upgrade, then the release's own black-box tests.
# The first argument is the released commit, and the others go to pytest. docs/internals/testing.md has the variables.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$1
shift
project=$PWD
checkout=$project/.build/released/$commit

scripts/build-release.sh "$commit" "$checkout"
# The released tests look in their own checkout for the unpacked servers, and for the library's programs.
ln --symbolic --force --no-target-directory "$project/.build/unpacked" "$checkout/.build/unpacked"
scripts/build-outside.sh "$checkout/.build/outside" "$checkout"

PEERD_BIN=$(realpath "${PEERD_BIN:-.build/release}")
PEERD_RELEASED_BIN=$(realpath "${RELEASED_BIN:-$checkout/.build/release}")
export PEERD_BIN PEERD_RELEASED_BIN PEERD_RELEASED_CHECKOUT=$checkout

# Status 5 says that no test was chosen, as when -k picks tests of the other suite only.
run_pytest() {
    "$project/.build/venv/bin/pytest" "$@" || (($? == 5))
}

status=0
run_pytest Tests/Upgrade "$@" || status=1
cd "$checkout"
PYTHONPATH=$project/Tests/Upgrade run_pytest -p release Tests/BlackBox "$@" || status=1
exit "$status"
