#!/usr/bin/env bash
# Usage: checks-can-fail.sh CUDA_INCLUDE_DIR TOY_LIBRARY
# bundled.sh must notice a create that has no decision, and a symbol that the library lacks.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# fails_with TEXT ARGUMENT...
fails_with() {
    local status=0
    "$here/bundled.sh" "${@:2}" >"$work/output" 2>&1 || status=$?
    cat "$work/output"
    ((status == 1))
    grep -qF "$1" "$work/output"
}

echo '{"extends": "cuda", "objects": {"kinds": {"link state": null}}}' >"$work/forgetful.json"
fails_with 'cuLinkCreate cuLinkDestroy' decided "$work/forgetful.json" "$1"

export CUSHIM_PLAIN_LIBRARY=$2
"$here/bundled.sh" exported "$here/toys/plain.json" "$here/toys"
cp "$here/toys/plain.json" "$work"
echo '{"extends": "./plain.json", "special": {"unexported": null}}' >"$work/hopeful.json"
fails_with 'does not export plain_promised' exported "$work/hopeful.json" "$here/toys"
