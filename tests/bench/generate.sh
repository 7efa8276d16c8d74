#!/usr/bin/env bash
# Usage: generate.sh CUSHIM CUDA_INCLUDE_DIR [ROUNDS]
#
# Times `cushim generate cuda` beside clang and bindgen on the same cuda.h, and beside itself on a
# header ten times as large. The programs take turns, and each figure is the median of its runs.
# Needs clang and GNU time; bindgen is left out if it is missing.
set -euo pipefail
export LC_ALL=C

if (($# < 2)); then
    echo "usage: $0 CUSHIM CUDA_INCLUDE_DIR [ROUNDS]" >&2
    exit 2
fi
cushim=$(realpath "$1")
include=$(realpath "$2")
rounds=${3:-11}
clang=${CLANG:-clang}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# cuda.h, then nine copies of it under other names.
write_large_header() {
    mkdir large
    cp "$include/cuda.h" large
    for copy in 1 2 3 4 5 6 7 8 9; do
        sed -E "s/\b(_*(cu|CU)|cl_|NVCL|CIG|RESOURCE_|_CONCAT)/\1${copy}x/g" \
            "$include/cuda.h" >>large/cuda.h
    done
    # The bundled spec has decided nothing about the copies' callbacks and destructors.
    local undecided
    undecided=$({ "$cushim" diff cuda --old "$include" --new large 2>/dev/null || true; } |
        awk '/^Functions that need/ { on = 1; next } !NF { on = 0 } on { printf ", \"%s\"", $1 }')
    echo "{\"extends\": \"cuda\", \"exclude\": [\"none\"$undecided]}" >large.json
}

# Appends "microseconds kilobytes" to NAME.runs.
measure() {
    local name=$1 start
    shift
    rm -rf out
    start=${EPOCHREALTIME/./}
    env time -f %M -o memory "$@" >/dev/null 2>errors || { cat errors >&2; exit 2; }
    echo "$((${EPOCHREALTIME/./} - start)) $(<memory)" >>"$name.runs"
}

median() {
    cut -d' ' -f"$2" "$1.runs" | sort -n | awk '{ run[NR] = $1 } END { print run[int((NR + 1) / 2)] }'
}

# LABEL NUMERATOR DENOMINATOR <=|>= TARGET
report() {
    awk -v label="$1" -v a="$2" -v b="$3" -v sense="$4" -v target="$5" 'BEGIN {
        met = sense == "<=" ? a / b <= target : a / b >= target
        printf "%-44s %7.2f   target %s %-4s %s\n", label, a / b, sense, target, met ? "met" : "MISSED"
    }'
}

write_large_header
for ((round = 0; round < rounds; round++)); do
    measure clang "$clang" -fsyntax-only -x c "$include/cuda.h"
    measure cushim "$cushim" generate cuda -I "$include" -o out
    if ((round % 2 == 0)); then
        measure large "$cushim" generate large.json -I large -o out
        if command -v bindgen >/dev/null; then
            measure bindgen bindgen --dynamic-loading Cuda "$include/cuda.h" -o out
        fi
    fi
done

for runs in *.runs; do
    name=${runs%.runs}
    printf '%-10s %6d ms %5d MB\n' "$name" $(($(median "$name" 1) / 1000)) $(($(median "$name" 2) / 1000))
done
report "generate / clang -fsyntax-only" "$(median cushim 1)" "$(median clang 1)" "<=" 2
if [[ -e bindgen.runs ]]; then
    report "bindgen --dynamic-loading / generate" "$(median bindgen 1)" "$(median cushim 1)" ">=" 6
else
    echo "bindgen is not installed, so it was not measured"
fi
report "peak memory of generate, MB" "$(median cushim 2)" 1000 "<=" 150
report "ten times the header: time" "$(median large 1)" "$(median cushim 1)" "<=" 10
report "ten times the header: memory" "$(median large 2)" "$(median cushim 2)" "<=" 10
