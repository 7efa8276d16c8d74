#!/usr/bin/env bash
# Checks that each function of cushim.h has a row in the table of docs/threading.md.
set -euo pipefail
cd "$(dirname "$0")/../.."

functions=$(grep '^CUSHIM_API ' runtime/include/cushim.h | grep -oE '\w+\(' | tr -d '(')
status=0
for function in $functions; do
    if ! grep -qE "^\|[^|]*\`$function\`" docs/threading.md; then
        echo "docs/threading.md has no row for $function"
        status=1
    fi
done
exit $status
