# shellcheck shell=bash
# What the tests of this folder share. CUSHIM is the generator. They run in a scratch folder.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

strict=(-Wall -Wextra -Wpedantic -Wno-misleading-indentation -Werror)
compilers=(gcc)
if clang=$(command -v clang-14 || command -v clang); then
    compilers+=("$clang")
else
    echo "there is no clang, so only gcc judges"
fi

fail() {
    echo "FAILED: $*"
    exit 1
}

generate() {
    "$CUSHIM" generate "$@" 2>generate.log || fail "generate $*: $(cat generate.log)"
}

# compiles FLAG... The flags say what to include. No compiler warns, in C or in C++.
compiles() {
    local compiler
    for compiler in "${compilers[@]}"; do
        "$compiler" -x c -std=c11 "${strict[@]}" -fsyntax-only "$@" /dev/null
        "$compiler" -x c++ "${strict[@]}" -fsyntax-only "$@" /dev/null
    done
}

# refuses TEXT ARGUMENT... gcc fails, with the text in an error.
refuses() {
    ! gcc -fsyntax-only "${@:2}" 2>errors.log || fail "gcc accepts ${*:2}"
    grep -qF -- "$1" < <(grep error errors.log) || fail "no error has \"$1\": $(head errors.log)"
}

# same_output PROGRAM STANDALONE_HEADER FLAG... The flags include the real header.
same_output() {
    gcc -w -include "$2" "$1" -o standalone_program
    gcc -w "${@:3}" "$1" -o real_program
    ./real_program >real.txt
    ./standalone_program >standalone.txt
    [[ -s real.txt ]] || fail "$1 prints nothing"
    diff real.txt standalone.txt || fail "$2 differs from the real header"
}

# same_values SPEC NAME FOLDER [-I DIR]... Compares FOLDER/cushim_NAME.h with the real headers.
same_values() {
    generate "$1" -o values --standalone --templates "$here/templates" --target values "${@:4}"
    same_output "values/values_$2.c" "$3/cushim_$2.h" -include "values/real_$2.h" "${@:4}"
}
