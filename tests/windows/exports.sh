#!/usr/bin/env bash
# Usage: exports.sh DLL PINNED
# The DLL exports what the Linux library does, and needs no DLL that Windows lacks but the runtime.
set -euo pipefail

tables=$("$OBJDUMP" -p "$1")
diff <(sed -n '/^\[Ordinal\/Name Pointer\] Table/,/^$/s/^\t\[ *[0-9]*\] //p' <<<"$tables" | sort) \
    <(sort "$2")
if grep 'DLL Name:' <<<"$tables" | grep -viE ' (kernel32|msvcrt|cushim|api-ms-win-crt-.*)\.dll$'; then
    exit 1
fi
