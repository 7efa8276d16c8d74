#!/usr/bin/env bash
# Usage: doctor.sh CUSHIM FAKE-DRIVER OTHER-LIBRARY
# Gives `cushim doctor` one thing wrong at a time.
set -euo pipefail
cushim=$1 driver=$2 other_library=$3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
work=$(realpath "$work")

toolkit() {
    mkdir -p "$work/$1/include"
    printf '#include <stddef.h>\n%s\nint cuOne(size_t);\n' "$2" >"$work/$1/include/cuda.h"
}
toolkit 'good one' '#define CUDA_VERSION 12090'
toolkit second '#define CUDA_VERSION 13000'
toolkit old '#define CUDA_VERSION 11080'
toolkit broken 'unknown_t x;'
toolkit foreign ''
mkdir "$work/empty" "$work/stubs"
cp "$driver" "$work/stubs/libcuda.so.1"

export CUDA_PATH="$work/good one" CUSHIM_CUDA_LIBRARY=$driver
unset CUDA_HOME CUSHIM_BUILTIN_INCLUDE

# examine STATUS [NAME=VALUE]... [-- OPTION...]
examine() {
    local expected=$1 settings=() status=0
    shift
    while (($#)) && [[ $1 != -- ]]; do
        settings+=("$1")
        shift
    done
    env "${settings[@]}" "$cushim" doctor "${@:2}" >"$work/report" || status=$?
    [[ $status == "$expected" ]] || fail "exit status $status"
}

says() {
    tr -s ' ' <"$work/report" | grep -F -- "$1" >/dev/null || fail "it does not say: $1"
}

fail() {
    echo "line ${BASH_LINENO[1]}: $1"
    cat "$work/report"
    exit 1
}

examine 0
says 'libclang ok /'
says 'builtins ok /'
says "headers ok $work/good one/include/cuda.h (CUDA_PATH), version 12.9, functions: 1"
grep -E 'headers found for:.* cuda( |$)' "$work/report" >/dev/null || fail 'the cuda spec is not listed'
says "driver ok $(realpath "$driver") (CUSHIM_CUDA_LIBRARY), version 13.0"
says 'devices ok 3'

examine 0 CUDA_HOME="$work/second"
says "not used: $work/second/include/cuda.h (CUDA_HOME)"
examine 0 CUDA_PATH="$work/empty" CUDA_HOME="$work/second"
says 'headers warning CUDA_PATH is set, but cuda.h is not in'
examine 0 -- -I "$work/second/include"
says 'version 13.0, functions: 1'
examine 1 -- -I "$work/second"
says "did you mean \"$work/second/include\"?"
says 'devices ok 3'
examine 1 CUDA_PATH="$work/broken"
says "cuda.h:2:1: error: unknown type name 'unknown_t'"
examine 1 CUDA_PATH="$work/foreign"
says 'does not define CUDA_VERSION'
examine 1 CUDA_PATH="$work/old"
says 'too old: name the folder of version 12.0 or later'
examine 1 CUSHIM_BUILTIN_INCLUDE="$work/empty"
says "builtins problem stddef.h is not in $work/empty"
says 'libclang-common-'

examine 1 CUSHIM_CUDA_LIBRARY="$work/absent.so"
says "driver problem $work/absent.so"
says 'CUSHIM_CUDA_LIBRARY names that file'
examine 1 CUSHIM_CUDA_LIBRARY="$other_library"
says 'is not a driver: it lacks cuDriverGetVersion'
examine 1 CUSHIM_CUDA_LIBRARY= LD_LIBRARY_PATH="$work/stubs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" FAKE_ALL=34
says "driver problem $work/stubs/libcuda.so.1 is the toolkit's stub"
says 'off LD_LIBRARY_PATH'
CUSHIM_CUDA_LIBRARY='' "$cushim" doctor >"$work/report" || true
if grep -q '^driver *warning *libcuda.so.1: ' "$work/report"; then
    says 'also looked in /usr/local/nvidia/lib64, '
    if unshare --map-root-user --mount mount -t tmpfs none /run 2>/dev/null; then
        # shellcheck disable=SC2016 # for the inner shell
        examine 0 CUSHIM_CUDA_LIBRARY= unshare --map-root-user --mount sh -c \
            'mount -t tmpfs none /run && install -D "$0" /run/opengl-driver/lib/libcuda.so.1 && "$@"' "$driver"
        says 'driver ok /run/opengl-driver/lib/libcuda.so.1 (outside'
    else
        echo "skipped a driver outside the loader's path: that needs a mount namespace"
    fi
else
    echo "skipped the search for a driver: this machine has one"
fi
examine 0 FAKE_VERSION=12040
says 'driver warning'
says 'older than the headers (12.9)'
examine 1 FAKE_VERSION=11080
says 'too old: update it to one for version 12.0 or later'
examine 1 FAKE_INIT=100
says 'devices problem cuInit fails with FAKE_ERROR (100)'
says 'CUDA_VISIBLE_DEVICES'
examine 1 FAKE_ALL=999
says 'does not tell its version: error (999)'
