#!/usr/bin/env bash
# Usage: options.sh BUILD
# Configures a finished build again with the options that packagers pass, and installs it.

built=$(realpath "$1")
# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

mkdir empty

# install_to PREFIX [CMAKE OPTION]...
install_to() {
    (
        cd empty
        quietly cmake -U 'CMAKE_INSTALL_*DIR' "-DCMAKE_INSTALL_PREFIX=$1" "${@:2}" "$built"
        quietly cmake --build "$built" --parallel "$jobs"
        quietly cmake --install "$built"
    )
    [[ -z $(ls empty) ]] || fail "the working folder got: $(ls empty)"
}

# install_with PREFIX START: gives every install folder, without a type, as START and its name.
install_with() {
    local name options=()
    for name in BINDIR LIBDIR INCLUDEDIR DATAROOTDIR DATADIR MANDIR; do
        options+=("-DCMAKE_INSTALL_$name=$2$name")
    done
    install_to "$1" "${options[@]}"
}

# check_tree START
check_tree() {
    local file flags
    for file in BINDIR/cushim LIBDIR/{libcushim.so,cushim/sim/libcuda.so.1} INCLUDEDIR/cushim.h \
        DATADIR/cushim/{cushim_cuda,specs/cuda}.json MANDIR/man1/cushim.1; do
        [[ -f $1$file ]] || fail "$1$file is not installed"
    done
    quietly "$1BINDIR/cushim" run --sim true
    test_app "-Dcushim_DIR=$1LIBDIR/cmake/cushim"

    local -x PKG_CONFIG_PATH=$1LIBDIR/pkgconfig
    read -ra flags < <(pkg-config --cflags --libs cushim-cuda)
    cc "$app/shims.c" "${flags[@]}" "-Wl,-rpath,$1LIBDIR" -o shims
    CUSHIM_CUDA_LIBRARY=$(pkg-config --variable=simulator cushim) ./shims
}

install_with "$work/first" ./deep/er/
[[ $(ls first) == deep ]] || fail "some files ignore the install folders: $(ls first)"
mv first moved
check_tree "$work/moved/deep/er/"

install_with "$work/unused" "$work/apart/"
[[ ! -e unused ]] || fail "some files ignore the install folders: $(ls unused)"
check_tree "$work/apart/"

mkdir llvm
libclang=$(sed -n 's/^CUSHIM_LIBCLANG_LIBRARY:[A-Z]*=//p' "$built/CMakeCache.txt")
cp -L "$libclang" llvm/libclang.so
install_to "$work/lean" -DCUSHIM_BUILD_SIMULATOR=OFF "-DCUSHIM_LIBCLANG_LIBRARY=$work/llvm/libclang.so"
[[ $(readelf --dynamic lean/bin/cushim) == *"path: [$work/llvm]"* ]] ||
    fail "the command has no run path to a libclang outside the system's folders"
[[ ! -e lean/lib/cushim/sim && ! -e lean/include/cushim_sim.h ]] || fail "the simulator is installed"
[[ -z $(PKG_CONFIG_PATH=lean/lib/pkgconfig pkg-config --variable=simulator cushim) ]] ||
    fail "pkg-config names a simulator that is not there"
