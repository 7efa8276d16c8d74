#!/usr/bin/env bash
# Usage: through-shims.sh CUSHIM CC RUNTIME-LIBRARY HEADER SONAME PROGRAM.c
# Does what a new user does: init, generate, compile, and run a program that calls the library through
# the shims. Then again with every guess confirmed, and CONFIRMED defined.
set -euo pipefail
cushim=$1 cc=$2 runtime=$3 header=$4 soname=$5 program=$6
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

folders=()
if [[ $header == /* ]]; then
    folders=(-I "$(dirname "$header")")
elif ! echo "#include <$header>" | "$cc" -E - >/dev/null 2>&1; then
    echo "skipped: $header is not installed"
    exit 77
fi

# build_and_run SPEC [COMPILER OPTION]...
build_and_run() {
    "$cushim" generate "$1" -o shims "${folders[@]}"
    "$cc" -std=c11 -Wall -Wextra -Wpedantic -Werror -Ishims -I"$here/../../runtime/include" \
        "${folders[@]}" "${@:2}" "$program" shims/cushim_lib.c "$runtime" \
        -Wl,-rpath,"$(dirname "$runtime")" -o program
    ./program
}

"$cushim" init "$header" --library "$soname" --name lib >draft.json
build_and_run draft.json

# What stands under "review" is shaped like a spec, so it can extend the draft.
{
    echo '{ "extends": "draft.json",'
    sed -n '/^  "review": {$/,/^  }/{/^    /p}' draft.json
    echo '}'
} >confirmed.json
build_and_run confirmed.json -DCONFIRMED
