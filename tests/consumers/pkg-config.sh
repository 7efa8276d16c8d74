#!/usr/bin/env bash
# Programs and a shared library build with a compiler and pkg-config alone.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

install_and_move prefix
export PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
CUSHIM_CUDA_LIBRARY=$(pkg-config --variable=simulator cushim)
export CUSHIM_CUDA_LIBRARY

# compile PACKAGE [COMPILER ARGUMENT]...
compile() {
    local flags
    # shellcheck disable=SC2162 # pkg-config escapes spaces with backslashes
    read -a flags < <(pkg-config --cflags --libs "$1")
    "$CC" "${@:2}" "${flags[@]}" "-Wl,-rpath,$(pkg-config --variable=libdir "$1")"
}

[[ $(pkg-config --modversion cushim) == "$VERSION" ]] || fail "pkg-config has the wrong version"
compile cushim-cuda "my app/shims.c" -o shims
./shims
compile cushim-cuda-dropin "my app/dropin.c" -o dropin
./dropin

compile cushim-cuda-dropin "my app/dropin.c" -shared -fPIC -Wl,--no-undefined -o libdropin.so
if nm --dynamic libdropin.so | grep ' cu[A-Z]'; then
    fail "a library that links the drop-in archive exports or imports the driver's symbols"
fi

# The static runtime, with shims that the installed generator writes.
prefix/bin/cushim generate "my app/ruler/spec.json" -I "my app/ruler" -o generated
"$CC" "my app/ruler/ruler.c" -shared -fPIC -o libruler.so
"$CC" "my app/measure.c" generated/cushim_ruler.c -Igenerated "-Imy app/ruler" -Iprefix/include \
    prefix/lib/libcushim.a -pthread -ldl -o measure
CUSHIM_RULER_LIBRARY=$work/libruler.so ./measure
