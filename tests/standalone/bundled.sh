#!/usr/bin/env bash
# Usage: bundled.sh INCLUDE_DIR...
# The standalone files of each bundled spec, or each in SPECS, whose headers are in those folders:
# alone, all in one file in both orders and after the real headers, and all in one program.
# shellcheck source=tests/standalone/common.sh
source "$(dirname "$0")/common.sh"

includes=() real_includes=(-D_DEFAULT_SOURCE)
for folder; do
    includes+=(-I "$folder") real_includes+=(-isystem "$folder")
done

names=() forwards=() backwards=() real=()
for name in ${SPECS:-$("$CUSHIM" generate --help | sed -n 's/^SPEC is .*: //p' | tr -d ,.)}; do
    if ! "$CUSHIM" generate "$name" -o out --standalone "${includes[@]}" 2>generate.log; then
        grep -qE "cannot find|not found" generate.log || fail "$name: $(cat generate.log)"
        echo "$name: left out, since its headers are not here"
        continue
    fi
    echo "$name"
    names+=("$name") real+=(-include "values/real_$name.h")
    forwards+=(-include "out/cushim_$name.h")
    backwards=(-include "out/cushim_$name.h" "${backwards[@]}")
    compiles -include "out/cushim_$name.h"
    same_values "$name" "$name" out "${includes[@]}"
done
[[ " ${names[*]} " == *" cuda "* ]] || fail "not even cuda.h was found"
! grep -il "copyright\|\\\\brief" out/* || fail "these hold a comment of NVIDIA's"

compiles "${forwards[@]}"
compiles "${backwards[@]}" -DCUDA_API_PER_THREAD_DEFAULT_STREAM
compiles "${real_includes[@]}" "${real[@]}" "${forwards[@]}"
compiles "${real_includes[@]}" -include values/real_cuda.h "${backwards[@]}"

{
    printf '#include "cushim_%s.h"\n' "${names[@]}"
    echo 'int main(void) { return 0'
    printf '| cushim_%s_has("no such function")\n' "${names[@]}"
    echo '; }'
} >out/main.c
(cd out && gcc "${strict[@]}" ./*.c -o ../program -pthread -ldl)
./program
