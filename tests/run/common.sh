# shellcheck shell=bash
# What the tests of `cushim run` share. CMakeLists.txt sets RUN, SIMULATOR and PROGRAMS.

set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TMPDIR=$work PATH=$PROGRAMS:$PATH
unset CUSHIM_CUDA_LIBRARY CUSHIM_CUDART_LIBRARY CUSHIM_CHECK

fail() {
    printf 'FAILED at line %s: %s\n--- stdout\n%s\n--- stderr\n%s\n' "${BASH_LINENO[-2]}" "$*" \
        "$(cat out)" "$(cat err)" >&2
    exit 1
}

# expect STATUS COMMAND...: leaves its output in the files out and err.
expect() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    [[ $status == "$1" ]] || fail "${*:2} gave $status, not $1"
}

# run STATUS [ARGUMENT]...
run() {
    expect "$1" "$RUN" --sim "${@:2}"
}

prints() {
    [[ $(<out) == "$1" ]] || fail "stdout is not '$1'"
}

# has FILE REGEX [COUNT]
has() {
    local count
    count=$(grep -cE -- "$2" "$1") || true
    [[ $count == "${3:-1}" ]] || fail "$count lines of $1 match '$2', not ${3:-1}: $(head -c 6000 "$1")"
}

is_quiet() {
    [[ ! -s err ]] || fail "stderr is not empty"
}

# The run made one report, which matches.
reports() {
    has err '^cushim: '
    has err "$1"
}
