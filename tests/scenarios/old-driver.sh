#!/usr/bin/env bash
# Usage: old-driver.sh VERSION CTEST FOLDER...
# Runs the tests of the build's folders, as they are, with the simulator playing that release. A test
# of what the release lacks is skipped, but most must really run.
set -euo pipefail
export CUSHIM_SIM_DRIVER_VERSION=$1
ctest=$2
least_passed=200 least_percent=75

log=$(mktemp)
trap 'rm -f "$log"' EXIT
for folder in "${@:3}"; do
    "$ctest" --test-dir "$folder" --verbose --no-tests=error --label-exclude once >>"$log" 2>&1 || {
        grep -v '^[0-9]*: skipped ' "$log"
        exit 1
    }
done

sed -n 's/^[0-9]*: skipped /skipped /p' "$log" | sort -u
read -r passed skipped < <(awk '/^[0-9]+: [0-9]+ passed, [0-9]+ skipped, 0 failed$/ {
    passed += $2; skipped += $4 } END { print passed + 0, skipped + 0 }' "$log")
echo "driver $1: $passed tests passed, $skipped were skipped"
if ((passed < least_passed || passed * 100 < (passed + skipped) * least_percent)); then
    echo "error: at least $least_passed tests, and $least_percent% of them all, have to run"
    exit 1
fi
