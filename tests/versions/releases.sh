#!/usr/bin/env bash
# Usage: tests/versions/releases.sh [RELEASE]...
# For each supported release of the headers, or those named, oldest first:
#   - cuda and cudart generate with --strict for every target, and the output compiles;
#   - the driver's shims export all that those of the release before it did;
#   - under its cuda.h, the newest release's cushim_cuda.h gives each name the same shim as its own.
# The generator must be built.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
help_if_asked "$@"
(($#)) || set -- "${cuda_releases[@]}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mapfile -t simulator < <(find "$root/simulator" -name '*.c' ! -name windows.c ! -path '*/cudart/*')
# On generated files, gcc spends more time on indentation than on parsing.
flags=(-std=c11 -D_GNU_SOURCE -Wall -Wextra -Wno-misleading-indentation -Werror)

# generate RELEASE SPEC FOLDER [OPTION]...
generate() {
    local log
    log=$("$build/generator/cushim" generate "$2" --strict -o "$work/$1/$3" "${@:4}" \
        -I "$deps/$1/include" -I "$deps/crt-$1/include" 2>&1) ||
        die "$2 $1: $log"
}

# compile RELEASE ARGUMENT...
compile() {
    gcc "${flags[@]}" -I "$root/runtime/include" -isystem "$deps/$1/include" \
        -isystem "$deps/crt-$1/include" "${@:2}"
}

check_targets() {
    local at=$work/$1 spec
    for spec in cuda cudart; do
        generate "$1" $spec c
        generate "$1" $spec standalone --standalone
        # -flto gives the symbols without the time that it takes to make code.
        compile "$1" -Wpedantic -flto -c "$at/c/cushim_$spec.c" -o "$at/$spec.o"
        compile "$1" -Wpedantic -fsyntax-only "$at/c/cushim_${spec}_dropin.c"
        gcc "${flags[@]}" -Wpedantic -fsyntax-only "$at/standalone/cushim_$spec.c"
        generate "$1" $spec python --target python
        compile "$1" -fsyntax-only -I "$root/bindings/python/native" -I "$at/c" \
            "$at/python/cushim_${spec}_python.c"
    done
    generate "$1" cuda sim --target sim
    generate "$1" cudart sim --target sim
    "$root/tests/simulator/twins.sh" "$at"/c/cushim_cuda{,rt}.json >/dev/null
    local sim=("$1" -I "$root/simulator" -I "$root/simulator/include" -I "$at/sim")
    compile "${sim[@]}" -fsyntax-only "$at"/sim/*.c "$root"/simulator/cudart/*.c
    compile "${sim[@]}" "$root/simulator/core/core.h" -o "$at/core.h.gch"
    compile "${sim[@]}" -fsyntax-only -include "$at/core.h" "${simulator[@]}"
    rm "$at/core.h.gch"
    gcc-nm --extern-only --defined-only --format=just-symbols "$at/cuda.o" | sort >"$at/exports"
}

check_names() {
    local mode header names=$work/$1/names/names.c
    generate "$1" cuda names --templates "$root/tests/versions/templates" --target names
    for mode in -U -D; do
        local options=(-Wno-deprecated-declarations "${mode}CUDA_API_PER_THREAD_DEFAULT_STREAM")
        for header in "$1" newest; do
            compile "$1" "${options[@]}" -I "$work/$header/c" -fsyntax-only "$names"
            compile "$1" "${options[@]}" -I "$work/$header/c" -E -P "$names" |
                grep -E '"(differs|is declared)"' >"$work/$1/names/$header.txt"
        done
        diff "$work/$1/names/"{"$1",newest}.txt || die "$1: the newest header maps these otherwise"
    done
}

check() {
    check_targets "$1"
    check_names "$1"
    note "$1 generates and compiles"
}

for release in "$@" "$newest_release"; do
    for part in '' crt; do
        "$root/scripts/cuda-headers" "$release" $part >/dev/null
    done
done
generate "$newest_release" cuda ../newest/c

started=()
for release; do
    ((${#started[@]} < jobs)) || { wait "${started[0]}" && started=("${started[@]:1}"); } || exit
    check "$release" &
    started+=($!)
done
for job in "${started[@]}"; do
    wait "$job"
done

while (($# > 1)); do
    lost=$(comm -23 "$work/$1/exports" "$work/$2/exports")
    [[ ! $lost ]] || die "the shims of $2 lack these of $1: $(xargs <<<"$lost")"
    shift
done
note "No release's shims lack a symbol of an earlier one's."
