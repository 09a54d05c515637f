# shellcheck shell=bash
# What every script starts with: strict mode, the project's folders, and the other files here.
#
#   VMA_RS_JOBS   how many compilers and tests run at once; by default, one a core

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$root/build
mkdir -p "$build"
cd "$root"

jobs=${VMA_RS_JOBS:-$(getconf _NPROCESSORS_ONLN)}
export CARGO_BUILD_JOBS=$jobs CMAKE_BUILD_PARALLEL_LEVEL=$jobs CTEST_PARALLEL_LEVEL=$jobs

say() { printf '\n== %s\n' "$*" >&2; }
warn() { printf 'warning: %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

# A stage is a script NUMBER-NAME.sh.
stage_name() { basename "$1" .sh | sed 's/^[0-9]*-//'; }

# Records that a check did not run, for the summary of scripts/test. In CI that is a failure.
skipped() {
    [[ ${CI:-} != true ]] || fail "nothing may be skipped in CI: $*"
    warn "skipped: $*"
    echo "$(stage_name "$0"): $*" >>"$build/skipped.txt"
}

# skip_rest REASON: ends the calling script as skipped.
skip_rest() { skipped "$*"; exit 0; }

# can_run COMMAND...: whether the commands exist. The first that does not is recorded as a skip.
can_run() {
    local command
    for command in "$@"; do
        have "$command" || { skipped "$command is not installed"; return 1; }
    done
}

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/toolchains.sh
source "$root/scripts/lib/toolchains.sh"
# shellcheck source=scripts/lib/build.sh
source "$root/scripts/lib/build.sh"
