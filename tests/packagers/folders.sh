#!/usr/bin/env bash
# Usage: folders.sh BUILD
# Every install folder may be given without a type, relative to the prefix or absolute.
# BUILD is a finished build, which this configures again.

built=$(realpath "$1")
# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

mkdir empty

# install_with PREFIX START: each install folder's name begins with START.
install_with() {
    local name options=()
    for name in BINDIR LIBDIR INCLUDEDIR DATAROOTDIR DATADIR MANDIR; do
        options+=("-DCMAKE_INSTALL_$name=$2$name")
    done
    (
        cd empty
        quietly cmake -U 'CMAKE_INSTALL_*DIR' "-DCMAKE_INSTALL_PREFIX=$1" "${options[@]}" "$built"
        quietly cmake --build "$built" --parallel "$jobs"
        quietly cmake --install "$built"
    )
    [[ -z $(ls empty) ]] || fail "the working folder got: $(ls empty)"
}

# check_tree START
check_tree() {
    local file flags
    for file in BINDIR/cushim LIBDIR/{libcushim.so,cushim/sim/libcuda.so.1} INCLUDEDIR/cushim.h \
        DATADIR/cushim/{cushim_cuda,specs/cuda}.json MANDIR/man1/cushim.1; do
        [[ -f $1$file ]] || fail "$1$file is not installed"
    done
    test_app "-Dcushim_DIR=$1LIBDIR/cmake/cushim"

    local -x PKG_CONFIG_PATH=$1LIBDIR/pkgconfig
    read -ra flags < <(pkg-config --cflags --libs cushim-cuda)
    cc "$app/shims.c" "${flags[@]}" "-Wl,-rpath,$1LIBDIR" -o shims
    CUSHIM_CUDA_LIBRARY=$(pkg-config --variable=simulator cushim) ./shims
}

install_with "$work/first" deep/er/
[[ $(ls first) == deep ]] || fail "some files ignore the install folders: $(ls first)"
mv first moved
check_tree "$work/moved/deep/er/"

install_with "$work/unused" "$work/apart/"
[[ ! -e unused ]] || fail "some files ignore the install folders: $(ls unused)"
check_tree "$work/apart/"
