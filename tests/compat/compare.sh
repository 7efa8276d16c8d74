#!/usr/bin/env bash
# Usage: compare.sh PINNED FILE [--or-more]
# Compares a shared library's exported symbols, or a text, with the list in pinned/PINNED.
# With --or-more, only a symbol that is missing counts.
# With REFRESH set, it replaces that list.

set -euo pipefail
pinned=$(dirname "$0")/pinned/$1

if [[ $2 == *.txt ]]; then
    # libclang's spelling of this type depends on its version.
    actual=$(sed 's/\b_Bool\b/bool/g' "$2")
else
    actual=$(nm --dynamic --defined-only "$2" | awk '{ print $3 }' | LC_ALL=C sort)
fi

if [[ ${3:-} == --or-more ]]; then
    missing=$(LC_ALL=C comm -23 "$pinned" - <<<"$actual")
    [[ ! $missing ]] || { echo "Existing binaries need these: $missing" && exit 1; }
elif [[ ${REFRESH:-} ]]; then
    printf '%s\n' "$actual" >"$pinned"
elif ! diff --unified "$pinned" - <<<"$actual"; then
    echo "A removed or changed line breaks existing binaries. To accept additions, build the" \
        "target refresh_compat."
    exit 1
fi
