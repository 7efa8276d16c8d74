#!/usr/bin/env bash
# Usage: exports.sh LIBRARY NM CC CUDA_INCLUDE_DIR CONTROL_HEADER
# The library exports every function of cuda.h in both stream modes and all of the control header,
# and nothing foreign. The compiler says what cuda.h declares, so the generator cannot hide a gap.
set -euo pipefail
export LC_ALL=C
library=$1 nm=$2 cc=$3 include=$4 control=$5

declared() {
    "$cc" -E -P "$@" -x c "$include/cuda.h" | tr '\n' ' ' |
        sed -E 's/static inline CUresult/inline/g' | grep -oP 'CUresult +\Kcu\w+(?= *\()'
}

exported=$("$nm" -D --defined-only "$library" | awk '{ print $3 }' | sort)
wanted=$({
    declared
    declared -DCUDA_API_PER_THREAD_DEFAULT_STREAM
    grep -oP '^CUSHIM_SIM_API .*?\Kcushim_sim_\w+(?=[(;])' "$control"
} | sort -u)

missing=$(comm -13 <(echo "$exported") <(echo "$wanted"))
foreign=$(grep -vE '^(cu[A-Z]|cushim_sim_)' <<<"$exported" || true)
echo "$(wc -l <<<"$wanted") wanted; missing: ${missing:-none}; foreign: ${foreign:-none}"
[[ -z $missing && -z $foreign && $(wc -l <<<"$wanted") -gt 400 ]]
