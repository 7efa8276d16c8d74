#!/usr/bin/env bash
# Usage: msvc.sh INCLUDE_DIR...
# The runtime, the public headers and every spec's shims, as far as can be told without MSVC.
# Clang in MSVC's mode has its layouts and macros but still accepts GNU C, so the text that MSVC
# would see is also scanned. The standalone files are compiled with mingw-w64 too.

# shellcheck source=tests/windows/common.sh
source "$(dirname "$0")/common.sh"
includes=("${@/#/-I}") system=("${@/#/-isystem}")

# Those of ISO C and Windows are empty here, and any other is an error.
mkdir "$work/empty"
for name in assert ctype errno float intrin inttypes limits malloc math stdarg stdatomic stdbool \
    stddef stdint stdio stdlib string time wchar windows; do
    : >"$work/empty/$name.h"
done
gnu='__attribute|__builtin_|typeof|\b(__)?asm(__)?\b|__atomic_|__sync_|__int128|__extension__'
gnu+='|__thread|__restrict__|__inline__|pragma (GCC|weak)|\bmax_align_t|\bssize_t|\(\{|\?:'

scan() {
    "${as_msvc[@]}" -U__clang__ -std=c11 -nostdinc -I "$work/empty" -I "$root/runtime/include" \
        -E -P "$@" >"$work/seen" || return
    ! sed 's/"\([^"\\]\|\\.\)*"//g' "$work/seen" | grep -E "$gnu"
}

for fault in '__attribute__((cold)) void f(void);' 'int f(int x) { return __builtin_clz(x); }' \
    'int f(void) __asm__("g");' 'int a; __typeof__(a) b;' '#include <unistd.h>'; do
    echo "$fault" >"$work/fault.c"
    ! scan "$work/fault.c" &>/dev/null || die "the scan lets this pass: $fault"
done
echo '_Static_assert(sizeof(long) == 8, "");' >"$work/fault.c"
! msvc "$work/fault.c" 2>/dev/null || die "clang does not lay types out as MSVC does"

flat=$work/flat
for spec in $(windows_specs); do
    if ! "$CUSHIM" generate "$spec" --standalone -o "$flat" "${includes[@]}" 2>"$work/log"; then
        grep -q 'cannot find' "$work/log" || die "$(<"$work/log")"
        echo "$spec: left out, since its header is not here"
        continue
    fi
    scan "$flat/cushim_$spec.c"
    msvc "$flat/cushim_$spec.c"
    mingw -fsyntax-only "$flat/cushim_$spec.c"

    # The library's own header has its say under MSVC: its prototypes and layouts must be ours.
    folder=$work/$spec
    generate "$spec" -o "$folder" "${includes[@]}"
    msvc "${system[@]}" "$folder/cushim_$spec.c" "$folder/cushim_${spec}_dropin.c"
    echo "$spec: fine"
done

generate cuda --target types -o "$work/cuda" "${includes[@]}"
scan "$work/cuda/cushim_cuda.c" "$work/cuda/cushim_cuda_dropin.c" "$flat/cushim.c"
msvc "$flat/cushim.c"
mingw -fsyntax-only "$flat/cushim.c"
"${as_msvc[@]}" "${strict[@]}" -x c++ -ffreestanding -fsyntax-only -idirafter "$work/empty" \
    -include "$flat/cushim_cuda.h" /dev/null
