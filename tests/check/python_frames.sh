#!/bin/sh
# Usage: python_frames.sh SCRIPT SHIMS [PYTHON]...
# Runs the script with each Python whose frames the runtime can read, or those that are given.
set -eu
script=$1 shims=$2 ran=''
shift 2
[ $# -gt 0 ] || set -- python3.10 python3.11 python3.12 python3.13 python3.14
for python; do
    "$python" -c 'import ctypes' 2>/dev/null || continue
    CUSHIM_CHECK=1 CUSHIM_STACKS=1 CUSHIM_LEAKS=0 "$python" "$script" "$shims"
    ran="$ran $python"
done
[ -n "$ran" ] || { echo "skipped: none of $* is here" && exit 77; }
echo "passed with$ran"
