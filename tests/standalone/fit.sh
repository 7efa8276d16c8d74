#!/usr/bin/env bash
# Shims accept another release of their header if it fits, and name what differs if it does not.
# shellcheck source=tests/standalone/common.sh
source "$(dirname "$0")/common.sh"

generate "$here/cases/fit/fit.json" -o out
generate "$here/cases/fit/fit.json" -o flat --standalone
flags=(-I other -I "$here/../../runtime/include")
mkdir other

# Writes the next release of the header, which differs by a sed script.
release() {
    sed -e 's/100 + 1/100 + 2/' "$here/cases/fit/fit.h" >before.h
    sed -e "$1" before.h >other/fit.h
    [[ ! $1 ]] || ! cmp -s before.h other/fit.h || fail "$1 changes nothing"
}

fits() {
    release "$1"
    gcc -std=c11 "${strict[@]}" "${flags[@]}" -fsyntax-only out/*.c
    compiles "${flags[@]}" -include out/cushim_fit.h
    compiles -include other/fit.h -include flat/cushim_fit.h
}

# The shims refuse it, and so does their header in a program that links them ready built.
differs() {
    release "$2"
    refuses "$1" "${flags[@]}" out/cushim_fit.c
    refuses "$1" "${flags[@]}" -x c++ out/cushim_fit.h
    refuses "$1" -include other/fit.h flat/cushim_fit.h
}

fits ''
fits 's/^int fitRun/int fitNew(void);\n&/'
fits 's/int reserved\[2\]/int added; int reserved[1]/'
fits 's/int first;/int first, second;/'
fits 's/fitMember_st/fitMember_v1_st/'
fits 's/aligned(16)/aligned(32)/'

differs "fitOptions differs" 's/reserved\[2\]/reserved[4]/'
differs "fitOptions.left differs" 's/left, right/right, left/'
differs "fitOptions.narrow differs" 's/short narrow/int narrow/'
differs "fitOptions.inner.y differs" 's/x, y/y, x/'
differs "fitMember.first differs" 's/int first;/int second, first;/'
differs "struct fitAligned differs" 's/aligned(16)/aligned(8)/'
differs "fitDevice differs" 's/int fitDevice/long fitDevice/'
differs "FIT_MAJOR differs" 's/FIT_MAJOR 2/FIT_MAJOR 3/'
differs narrow 's/short narrow/short renamed/'

release 's/unsigned flags/long flags/'
refuses "fitRun differs" "${flags[@]}" out/cushim_fit.c
release '/^int fitRun/d'
refuses fitRun "${flags[@]}" out/cushim_fit.c
