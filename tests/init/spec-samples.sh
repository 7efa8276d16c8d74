#!/usr/bin/env bash
# Usage: spec-samples.sh CUSHIM PAGE CUDA-INCLUDE-DIR
# Generates from each JSON sample of a page of the manual.
set -euo pipefail
cushim=$1 page=$2 cuda=$3
if [[ ! -f /usr/include/zlib.h ]]; then
    echo 'skipped: zlib.h is not installed'
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

awk '/^```/ { file = /json/ ? ++count ".json" : ""; next } file { print > file }' "$page"
for sample in *.json; do
    "$cushim" generate "$sample" -o shims -I "$cuda" -I /usr/include
done
