#!/usr/bin/env bash
# Standalone targets of cushim_generate that share a folder share one runtime. CMAKE is cmake.
# shellcheck source=tests/standalone/common.sh
source "$(dirname "$0")/common.sh"

"$CMAKE" -S "$here/cases/project" -B build
"$CMAKE" --build build
build/program
[[ $(find build -name cushim.c.o | wc -l) == 1 ]] || fail "the runtime was not compiled just once"
! nm --dynamic --defined-only build/libawkward.so | grep -v ' cushim_' ||
    fail "the runtime's insides are exported"
