#!/usr/bin/env bash
# Usage: transcripts.sh BUILD-FOLDER PAGE [CUDA-INCLUDE-DIR]
# Follows a page as its reader would, in one shell, in a folder that has the build as "build".
# - A sample whose first line is the comment "FILE" is saved as that; "FILE, continued" is added to it.
# - In a console sample each line after "$ " is run, and the rest is what must be printed. Addresses,
#   threads' numbers and the place of a header may differ. One that starts with "python -m cushim"
#   needs the package, whose own tests run it.
set -euo pipefail
build=$(realpath "$1") page=$(realpath "$2")

for need in jq python3; do
    if ! command -v $need >/dev/null; then
        echo "skipped: the transcripts need $need"
        exit 77
    fi
done
examples=$(realpath "$(dirname "$0")/../../examples")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
ln -s "$build" build
ln -s "$examples" examples
if (($# > 2)); then
    mkdir toolkit
    ln -s "$3" toolkit/include
    export CUDA_PATH=$work/toolkit
fi

awk '
    /^```/ {
        if (saving) print "END-OF-SAMPLE" >"reader.sh"
        language = language ? "" : substr($0, 4) "."
        saving = 0
        first = NR + 1
        next
    }
    language == "console." && /^\$ python -m cushim / { language = "elsewhere" }
    language == "console." {
        print >"expected"
        if (sub(/^\$ /, "")) printf "cat <<\\END-OF-SAMPLE\n$ %s\nEND-OF-SAMPLE\n%s\n", $0, $0 >"reader.sh"
        next
    }
    language && NR == first && /^# [a-z0-9_]+\.[a-z]+(, continued)?$/ {
        saving = 1
        printf "cat %s%s <<\\END-OF-SAMPLE\n", sub(/,$/, "", $2) ? ">>" : ">", $2 >"reader.sh"
    }
    saving { print >"reader.sh" }' "$page"

if [[ ! -s expected ]]; then
    echo "$page has no console sample"
    exit 1
fi
timeout 120 bash reader.sh >printed 2>&1 </dev/null || true

without_addresses() {
    sed -E 's/0x[0-9a-f]{6,}/0x.../g; s/thread [0-9]+/thread .../g; s|^(cushim: using ).*/(\S+\.h).*|\1\2|' "$1"
}

diff -u --label "$page" --label printed <(without_addresses expected) <(without_addresses printed)
