#!/usr/bin/env bash
# Usage: verdicts.sh COMMAND...
# The quiet samples must pass, and each loud one must fail for what the listener heard.
set -euo pipefail

"$@" quiet
for sample in loud_release loud_worker; do
    if output=$("$@" $sample 2>&1) || [[ $output != *"$sample: heard in "*"unwanted messages"* ]]; then
        printf 'The listener did not fail %s:\n%s\n' $sample "$output"
        exit 1
    fi
done
