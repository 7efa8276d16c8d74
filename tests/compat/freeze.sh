#!/usr/bin/env bash
# Usage: freeze.sh CUSHIM VERSION
# Writes frozen/VERSION from the frozen specs, unless that would leave a function of cushim_shim.h
# unguarded.
set -euo pipefail
cushim=$1 version=$2
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for name in tally gpu work job; do
    "$cushim" generate $name/$name.json -I $name -o "$work"
done
rm "$work"/*_dropin.c "$work"/*.json

unused=$(sed -nE 's/^CUSHIM_API .*\b(cushim_\w+)\(.*/\1/p' ../../runtime/include/cushim_shim.h |
    while read -r function; do grep -qw "$function" "$work"/*.c || echo "$function"; done)
if [[ $unused ]]; then
    printf 'No frozen spec makes a shim call these; add one that does:\n%s\n' "$unused" >&2
    exit 1
fi
mkdir -p "frozen/$version"
cp "$work"/* "frozen/$version"
