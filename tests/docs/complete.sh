#!/usr/bin/env bash
# Checks that the reference has two rows for each function of cushim.h, one on what it does and one on
# what it waits for, and a row for each environment variable that the product reads.
set -euo pipefail
cd "$(dirname "$0")/../.."
status=0

# expect_rows COUNT NAME...
expect_rows() {
    local name rows
    (($# > 1)) || status=1
    for name in "${@:2}"; do
        rows=$(grep -cE "^\|[^|]*\`${name}[(=\`]" docs/reference.md) || true
        if ((rows < $1)); then
            echo "docs/reference.md has $rows rows for $name, and needs $1"
            status=1
        fi
    done
}

mapfile -t functions < <(grep '^CUSHIM_API ' runtime/include/cushim.h | grep -oE 'cushim_\w+\(' | tr -d '(')
expect_rows 2 "${functions[@]}"
mapfile -t variables < <(grep -rohE --include='*.[ch]' '"CUSHIM_[A-Z_]+"' runtime simulator generator run |
    tr -d '"' | sort -u)
expect_rows 1 "${variables[@]}"
exit $status
