#!/bin/sh
# Usage: python_frames.sh SHIMS [PYTHON]...
# Runs python_frames.py with each Python whose frames the runtime can read, or those that are given.
set -eu
shims=$1 ran=''
shift
[ $# -gt 0 ] || set -- python3.10 python3.11 python3.12 python3.13 python3.14
for python; do
    "$python" -c 'import ctypes' 2>/dev/null || continue
    CUSHIM_CHECK=1 CUSHIM_STACKS=1 CUSHIM_LEAKS=0 "$python" "$(dirname "$0")/python_frames.py" "$shims"
    ran="$ran $python"
done
[ -n "$ran" ] || { echo "skipped: none of $* is here" && exit 77; }
echo "passed with$ran"
