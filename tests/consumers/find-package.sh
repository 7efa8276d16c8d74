#!/usr/bin/env bash
# find_package works on a moved tree, and cushim_generate reruns when it must and only then.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

install_and_move "my prefix"
build_and_test_app "-DCMAKE_PREFIX_PATH=$work/my prefix" -G "$1"

generated="app build/ruler_shims.generated"

# Build tools compare times, which are coarse: an edit must come after the last build's tick.
rebuild() {
    cmake --build "app build" --target measure >log || { cat log && fail "the build broke"; }
    touch built
    until [[ tick -nt built ]]; do touch tick; done
}

rebuild
! grep Generating log || fail "it generated again with nothing changed"

touch "my app/ruler/spec.json"
rebuild
grep -q Generating log || fail "it missed a touched spec"
! grep Building log || fail "it compiled again although the output is the same"
rebuild
! grep Generating log || fail "it keeps generating once the output is older than the spec"

sed -i 's/^#endif/ruler_status ruler_fold(int times);\n&/' "my app/ruler/ruler.h"
rebuild
grep -q cushim_ruler_fold "app build/libruler_shims.a" || fail "it missed a changed header"

sed -i 's/"exclude": \[\]/"exclude": ["ruler_fold"]/' "my app/ruler/spec.json"
rebuild
! grep -q cushim_ruler_fold "app build/libruler_shims.a" || fail "it missed a changed spec"

echo 'and {{name}} again' >>"my app/templates/NAME.txt.mustache"
rebuild
grep -q 'and ruler again' "$generated/ruler.txt" || fail "it missed a changed template"

echo '{{name}}' >"my app/templates/new.mustache"
rebuild
[[ -f $generated/new ]] || fail "it missed a new template"
