#!/usr/bin/env bash
# Usage: search.sh PROGRAM SHIMS LIBRARY RUNTIME
# PROGRAM prints the path from which the plain toy's SHIMS loaded its LIBRARY, of which this puts
# copies where wheels, conda and toolkits put theirs.
set -euo pipefail

program=$1 shims=$2 library=$3 runtime=$4
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
prefix="$work/an env [1]"
site=lib/python3.12/site-packages
unset VIRTUAL_ENV CONDA_PREFIX CUDA_PATH CUDA_HOME CUSHIM_PLAIN_LIBRARY

place() {
    install -D "$library" "$1/libcushim_toy_plain.so.1"
}

# finds FOLDER [VARIABLE=VALUE]... PROGRAM
finds() {
    local found
    place "$1"
    found=$(env "${@:2}") || true
    if [[ $found != "$1/libcushim_toy_plain.so.1" ]]; then
        echo "with ${*:2}: expected it in $1, but: $found"
        exit 1
    fi
    rm "$found"
}

if "$program" >"$work/output"; then
    echo "it was found with no copy in place: $(cat "$work/output")"
    exit 1
fi
grep 'set CUSHIM_PLAIN_LIBRARY' "$work/output"

finds "$prefix/$site/nvidia/cu13/lib" "VIRTUAL_ENV=$prefix" "$program"
finds "$prefix/$site/nvidia/plain/lib" "VIRTUAL_ENV=$prefix" "$program"
finds "$prefix/$site/nvidia/plain/lib" "CONDA_PREFIX=$prefix" "$program"
finds "$prefix/lib" "CONDA_PREFIX=$prefix" "$program"
finds "$prefix/targets/x86_64-linux/lib" "CONDA_PREFIX=$prefix" "$program"
finds "$prefix/lib64" "CUDA_HOME=$prefix" "$program"
finds "$prefix/lib64" "CUDA_PATH=$prefix" "$program"

# An environment that is not activated is known by its program, or by where the shims are.
install -D "$program" "$prefix/bin/program"
finds "$prefix/$site/nvidia/cu13/lib" "$prefix/bin/program"
binding=$work/lib/python3/dist-packages/binding
install -D -t "$binding" "$shims" "$runtime"
finds "${binding%/*}/nvidia/cu13/lib" "LD_LIBRARY_PATH=$binding" "$program"

# The order: the loader's own path, then an environment, then a toolkit.
place "$work/toolkit/lib64"
finds "$prefix/lib" "CONDA_PREFIX=$prefix" "CUDA_HOME=$work/toolkit" "$program"
finds "$work/path" "LD_LIBRARY_PATH=$work/path" "CUDA_HOME=$work/toolkit" "$program"
