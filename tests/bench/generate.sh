#!/usr/bin/env bash
# Usage: generate.sh CUSHIM CUDA_INCLUDE_DIR [ROUNDS]
#
# Times `cushim generate cuda`, into an empty folder, beside clang on the same headers, beside bindgen
# on cuda.h, and beside itself on a header ten times as large. The programs take turns, and a time is
# the best of its rounds, since whatever else the machine does can only add to it.
# Needs clang and GNU time; bindgen is left out if it is missing.
set -euo pipefail
export LC_ALL=C

if (($# < 2)); then
    echo "usage: $0 CUSHIM CUDA_INCLUDE_DIR [ROUNDS]" >&2
    exit 2
fi
cushim=$(realpath "$1")
include=$(realpath "$2")
rounds=${3:-101}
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

# Includes each of the toolkit's headers that the generator reads. It reads none of OpenGL's, EGL's or
# VDPAU's, so clang too gets only the few types that the toolkit's need.
write_same_headers() {
    ln -s "$include" toolkit
    "$cushim" generate cuda -I toolkit -o out --depfile read.d 2>/dev/null
    { echo vdpau/vdpau.h && echo cuda.h && sed -nE 's,^  .*/toolkit/([^ ]+).*,\1,p' read.d; } |
        awk '!seen[$0]++ { print "#include <" $0 ">" }' >same.c
    mkdir -p types/GL types/EGL types/vdpau
    echo 'typedef unsigned GLuint, GLenum;' >types/GL/gl.h
    echo 'typedef int EGLint;' >types/EGL/egl.h
    echo 'typedef void *EGLImageKHR, *EGLStreamKHR, *EGLSyncKHR;' >types/EGL/eglext.h
    echo 'typedef unsigned VdpDevice, VdpVideoSurface, VdpOutputSurface, VdpGetProcAddress();' \
        >types/vdpau/vdpau.h
}

# Appends microseconds to NAME.times. The first run is for NAME.memory instead, in kilobytes, since
# starting GNU time would add to both sides of a ratio.
measure() {
    local name=$1 start end
    shift
    if [[ ! -e $name.memory ]]; then
        rm -rf out
        env time -f %M -o "$name.memory" "$@" >/dev/null 2>errors || { cat errors >&2; exit 2; }
    fi
    rm -rf out
    start=$EPOCHREALTIME
    "$@" >/dev/null 2>errors || { cat errors >&2; exit 2; }
    end=$EPOCHREALTIME
    echo $((${end/./} - ${start/./})) >>"$name.times"
}

best() {
    sort -n "$1.times" | sed -n 1p
}

median() {
    sort -n "$1.times" | awk '{ run[NR] = $1 } END { print run[int((NR + 1) / 2)] }'
}

# LABEL NUMERATOR DENOMINATOR <=|>= TARGET
report() {
    awk -v label="$1" -v a="$2" -v b="$3" -v sense="$4" -v target="$5" 'BEGIN {
        met = sense == "<=" ? a / b <= target : a / b >= target
        printf "%-44s %7.2f   target %s %-4s %s\n", label, a / b, sense, target, met ? "met" : "MISSED"
    }'
}

write_same_headers
write_large_header
for ((round = 0; round < rounds; round++)); do
    measure clang "$clang" -fsyntax-only -w -I "$include" -I types same.c
    measure cushim "$cushim" generate cuda -I "$include" -o out
    if ((round % 10 == 0)); then
        measure large "$cushim" generate large.json -I large -o out
        if command -v bindgen >/dev/null; then
            measure bindgen bindgen --dynamic-loading Cuda "$include/cuda.h" -o out
        fi
    fi
done

echo "headers: $(sed 's/.*<\(.*\)>/\1/' same.c | paste -sd' ')"
for times in *.times; do
    name=${times%.times}
    awk -v name="$name" -v best="$(best "$name")" -v median="$(median "$name")" '{
        printf "%-10s best %7.1f ms   median %7.1f ms %5d MB\n", name, best / 1e3, median / 1e3, $1 / 1e3
    }' "$name.memory"
done
report "generate / clang -fsyntax-only" "$(best cushim)" "$(best clang)" "<=" 1.5
report "the same, by medians" "$(median cushim)" "$(median clang)" "<=" 1.5
if [[ -e bindgen.times ]]; then
    report "bindgen --dynamic-loading / generate" "$(best bindgen)" "$(best cushim)" ">=" 6
else
    echo "bindgen is not installed, so it was not measured"
fi
report "peak memory of generate, MB" "$(<cushim.memory)" 1000 "<=" 150
report "ten times the header: time" "$(best large)" "$(best cushim)" "<=" 10
report "ten times the header: memory" "$(<large.memory)" "$(<cushim.memory)" "<=" 10
