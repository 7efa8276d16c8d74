#!/usr/bin/env bash
# The standalone files of headers that use all that C allows.
# shellcheck source=tests/standalone/common.sh
source "$(dirname "$0")/common.sh"
case=$here/cases/awkward

generate "$case/awkward.json" -o out --standalone
[[ $(echo out/*) == "out/cushim.c out/cushim.h out/cushim_awkward.c out/cushim_awkward.h" ]] ||
    fail "there are other files than the four: $(echo out/*)"
! grep -r "PRIVATE REMARK" out || fail "a comment of the header was copied"
compiles -include out/cushim_awkward.h
for compiler in "${compilers[@]}"; do
    "$compiler" -std=c11 "${strict[@]}" -fsyntax-only out/*.c
done
same_values "$case/awkward.json" awkward out -I "$case"
same_output "$case/places.c" out/cushim_awkward.h -include "$case/awkward.h"
echo 'awkwardSigned next = AWKWARD_ALIAS; int number = awkwardKeywords().class_;' |
    g++ -x c++ -fsyntax-only -include out/cushim_awkward.h -

echo "A compiler that lays the types out otherwise is stopped."
refuses "lay out struct awkwardInner" -fpack-struct=4 out/cushim_awkward.h
refuses "lay out enum AWKWARD_FREE_enum" -fshort-enums out/cushim_awkward.h

echo "Two libraries that share a type, with either's real header too."
generate "$case/second.json" -o out --standalone
compiles -include out/cushim_awkward.h -include out/cushim_second.h
compiles -include out/cushim_second.h -include out/cushim_awkward.h
compiles -include "$case/second.h" -include out/cushim_awkward.h -include out/cushim_second.h
compiles -include out/cushim_awkward.h -include "$case/second.h"
gcc -fsyntax-only -include "$case/awkward.h" -include out/cushim_second.h out/cushim_awkward.h

echo "Shims with their types beside them need no header either."
generate "$case/awkward.json" -o typed
generate "$case/awkward.json" -o typed --target types
gcc -std=c11 "${strict[@]}" -fsyntax-only -I "$here/../../runtime/include" typed/*.c
compiles -I "$here/../../runtime/include" -DCUSHIM_OWN_TYPES -include typed/cushim_awkward.h
sed -i 's/AWKWARD_VERSION 3/AWKWARD_VERSION 2/' typed/cushim_awkward_types.h
refuses "is of another release" -I "$here/../../runtime/include" typed/cushim_awkward.c

echo "check sees a change in any of the files."
"$CUSHIM" check "$case/awkward.json" -o out --standalone
echo >>out/cushim.c
! "$CUSHIM" check "$case/awkward.json" -o out --standalone >check.txt || fail "check saw nothing"
grep -q "out/cushim.c" check.txt
grep -q "generate .* --standalone" check.txt

! "$CUSHIM" generate "$case/second.json" -o none --standalone --target sim 2>errors.log ||
    fail "--standalone was ignored"
grep -q "does not apply to target sim" errors.log
