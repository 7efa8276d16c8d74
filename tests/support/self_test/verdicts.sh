#!/usr/bin/env bash
# Usage: verdicts.sh SAMPLES EMPTY [EMULATOR]...
# Checks the harness from outside: its exit status and words for each kind of run.
set -euo pipefail
ulimit -c 0
samples=$1 empty=$2
emulator=("${@:3}")

# expect STATUS TEXT PROGRAM [WORD]...
expect() {
    local output status=0
    output=$("${emulator[@]}" "${@:3}" 2>&1) || status=$?
    [[ $status == "$1" && $output == *"$2"* ]] && return
    printf '%s should exit with %s and say "%s". It exited with %s:\n%s\n' \
        "${*:3}" "$1" "$2" "$status" "$output"
    exit 1
}

expect 1 'no test ran' "$empty"
expect 1 'no test ran' "$samples" no_such_test
if [[ $samples == *.exe ]]; then
    aborted=3
else
    aborted=134
    CK_RUN_CASE=no_such_case expect 1 'no test ran' "$samples" good
fi
expect $aborted 'bad_count has no case to run' "$samples" good bad_count

expect 0 '6 passed, 0 skipped, 0 failed' "$samples" good
expect 0 '(shared (own 2 own) shared)' "$samples" good_repeats
expect 77 'skipped skipping: it is raining' "$samples" skipping
expect 0 '1 passed, 2 skipped, 0 failed' "$samples" skipping good_assertions

expect 1 '0 passed, 0 skipped, 14 failed' "$samples" bad_assertions
expect 1 'on a thread: 1 + 1 is 2, not 3' "$samples" bad_thread
expect 1 '0 passed, 2 skipped, 1 failed' "$samples" bad_signal skipping
expect 1 'timeout' "$samples" bad_hang
