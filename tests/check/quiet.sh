#!/usr/bin/env bash
# Usage: quiet.sh MODE COMMAND...
# Runs a correct program in check mode, and fails if that has anything to report.
set -uo pipefail

output=$(CUSHIM_CHECK=$1 "${@:2}" 2>&1)
status=$?
printf '%s\n' "$output"
if grep -q '^cushim: ' <<<"$output"; then
    echo "check mode reported on a correct program" >&2
    exit 1
fi
exit $status
