#!/usr/bin/env bash
# Usage: bundled.sh decided|compiled|exported SPEC INCLUDE_DIR...
# Checks a spec against the headers in those folders. Each level includes the one before.
#   decided   it generates, and no function that looks like a create or destroy is undecided
#   compiled  gcc and clang find nothing in the shims, the drop-in, or the header as C++
#   exported  the real library has every symbol; skips if there is no such library
# CUSHIM is the generator, and CUSHIM_RUNTIME the shared runtime.
set -euo pipefail

level=$1 spec=$2
shift 2
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
includes=()
for folder; do
    includes+=(-I "$folder")
done

"$CUSHIM" generate "$spec" -o "$work" "${includes[@]}" --templates "$here/templates" --target facts
if [[ -s $work/undecided.txt ]]; then
    echo "$spec: add these to a kind or to \"ignore\" under \"objects\": $(xargs <"$work/undecided.txt")"
    exit 1
fi
[[ $level != decided ]] || exit 0

"$CUSHIM" generate "$spec" -o "$work" "${includes[@]}"
header=$(echo "$work"/cushim_*.h)
shims=${header%.h}.c dropin=${header%.h}_dropin.c
flags=(-Wall -Wextra -Wpedantic -Wno-misleading-indentation -Werror
    -I "$here/../../runtime/include" "${includes[@]}")

clang=$(command -v clang-14 || command -v clang) || clang=''
for compiler in gcc ${clang:+"$clang"}; do
    "$compiler" -std=c11 "${flags[@]}" -fPIC -c "$dropin" -o "$work/dropin.o"
    if readelf -sW "$work/dropin.o" | grep -E 'FUNC +GLOBAL +DEFAULT +[0-9]'; then
        echo "$spec: $compiler leaves these forwarders visible"
        exit 1
    fi
    "$compiler" -x c++ "${flags[@]}" -fsyntax-only -include "$header" /dev/null
    "$compiler" -x c++ "${flags[@]}" -fsyntax-only -DCUDA_API_PER_THREAD_DEFAULT_STREAM \
        -include "$header" /dev/null
done
gcc -std=c11 "${flags[@]}" -c "$shims" -o "$work/shims.o"
if [[ $clang ]]; then
    "$clang" -std=c11 "${flags[@]}" -fsyntax-only "$shims"
else
    echo "$spec: there is no clang, so only gcc has seen it"
fi
[[ $level != compiled ]] || exit 0

gcc -std=c11 "${flags[@]}" -I "$work" "$here/exports.c" "$work/shims.o" "$CUSHIM_RUNTIME" \
    "-Wl,-rpath,$(dirname "$CUSHIM_RUNTIME")" -o "$work/exports"
"$work/exports"
