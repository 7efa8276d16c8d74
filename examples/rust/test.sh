#!/usr/bin/env bash
# Usage: test.sh LIBCUSHIM LIBCUSHIM_CUDA
# Builds the example against those libraries and runs it. RUSTC names another compiler.
set -euo pipefail
rustc=${RUSTC:-rustc} runtime=$(dirname "$1") shims=$(dirname "$2")
if ! command -v "$rustc" >/dev/null; then
    echo "skipped: $rustc is not installed"
    exit 77
fi
if ! grep -q cushim_cuLogsRegisterCallback "$2"; then
    echo 'skipped: the log needs cuda.h 12.9 or later'
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$rustc" --edition 2021 -D warnings "$(dirname "$0")/main.rs" -o "$work/main" \
    -L "$runtime" -L "$shims" -C "link-arg=-Wl,-rpath,$runtime:$shims"
"$work/main"

# Without a driver, the error says which file was tried.
error=$(! CUSHIM_CUDA_LIBRARY=$work/absent.so "$work/main" 2>&1)
[[ $error == *absent.so* ]]
