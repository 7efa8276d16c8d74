#!/usr/bin/env bash
# Usage: test.sh LIBCUSHIM LIBCUSHIM_CUDA CUSHIM CUDA-INCLUDE-DIR
# Generates the declarations, and runs the example against those libraries.
set -euo pipefail
here=$(dirname "$0")
if ! command -v luajit >/dev/null; then
    echo 'skipped: luajit is not installed'
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$3" generate cuda -I "$4" --templates "$here/templates" --target luajit -o "$work"
LD_LIBRARY_PATH=$(dirname "$1"):$(dirname "$2") LUA_PATH="$here/?.lua;$work/?.lua" \
    luajit "$here/main.lua"
