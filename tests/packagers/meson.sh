#!/usr/bin/env bash
# A Meson project uses cushim as a subproject, and installed from $CUSHIM_BUILD_DIR.

# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$here/meson" project
cp "$app"/{shims,dropin}.c project

# build_and_test FOLDER [MESON OPTION]...
build_and_test() {
    quietly meson setup --buildtype=plain "${@:2}" "$1" project
    quietly meson compile -C "$1" -j "$jobs"
    quietly meson test -C "$1" --print-errorlogs
    [[ $(nm --dynamic --defined-only "$1/libextension.so") == *' main'* ]] ||
        fail "cushim's link options hide the symbols of its user"
}

quietly cmake --install "$build" --prefix "$work/prefix"
PKG_CONFIG_LIBDIR=$work/prefix/lib/pkgconfig build_and_test installed

mkdir project/subprojects
mv cushim project/subprojects
PKG_CONFIG_LIBDIR=$work/nothing build_and_test subproject "-Dheaders=$CUDA_INCLUDE"
for library in runtime cuda; do
    symbols=$(nm --dynamic --defined-only "subproject/subprojects/cushim/libcushim_$library.so")
    ! grep -v ' cushim_' <<<"$symbols" || fail "cushim_$library exports private symbols"
done
