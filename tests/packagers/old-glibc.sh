#!/usr/bin/env bash
# Usage: old-glibc.sh [CMAKE OPTION]...
# Everything that is installed builds against glibc 2.17, with conda-forge's sysroot and libraries.
# Every program, the generator included, then runs on that glibc and not on this machine's.

# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

prefix=$deps/conda-glibc-2.17
sysroot=$prefix/x86_64-conda-linux-gnu/sysroot

if [[ ! -f $prefix/complete ]]; then
    conda=$(type -P micromamba mamba conda | sed -n 1p) || true
    [[ $conda ]] || die "the sysroot comes from conda-forge: install micromamba, mamba or conda"
    rm -rf "$prefix"
    CONDA_OVERRIDE_GLIBC=2.17 quietly "$conda" create --yes --prefix "$prefix" --override-channels \
        --channel conda-forge sysroot_linux-64=2.17 check jansson libclang13=14 python=3.11 setuptools
    # conda-forge has these headers only in a package that brings all of LLVM.
    cp -rL /usr/lib/llvm-14/include/clang-c "$prefix/include"
    ln -s libclang.so.13 "$prefix/lib/libclang.so"
    touch "$prefix/complete"
fi

# Debian's gcc looks in the system's folders before a sysroot's, unless -B says otherwise.
export CFLAGS="--sysroot=$sysroot -B$sysroot/usr/lib64 -B$prefix/lib"
loader=$sysroot/lib64/ld-linux-x86-64.so.2
libraries=$sysroot/lib64:$prefix/lib
on_old_glibc=-Wl,--dynamic-linker=$loader,--disable-new-dtags,-rpath,$libraries
options=("-DCMAKE_EXE_LINKER_FLAGS=$on_old_glibc"
    "-DCMAKE_FIND_ROOT_PATH=$prefix" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}"=ONLY"
    -DCMAKE_PREFIX_PATH=/ -DCMAKE_INSTALL_LIBDIR=lib "$@")
variant=$build/ci/glibc-2.17

build_variant "$variant" "${options[@]}" -DBUILD_TESTING=OFF
quietly cmake --install "$variant" --prefix "$work/installed"
export CUSHIM_CUDA_LIBRARY=$work/installed/lib/cushim/sim/libcuda.so.1
quietly installed/bin/cushim doctor -I "$CUDA_INCLUDE"
quietly installed/bin/cushim run --sim --error-exitcode 9 "$variant/examples/launch"

# The Python package as pip builds it, but unoptimised: the last -O counts.
printf '#!/bin/sh\nexec cc "$@" %s -O0 -fno-lto\n' "$CFLAGS" >compiler
chmod +x compiler
(cd cushim/bindings/python && CC=$work/compiler \
    quietly "$prefix/bin/python" setup.py build --build-lib "$work/python")
./compiler "$on_old_glibc" -o old-python -xc - -lpython3.11 <<'END'
int Py_BytesMain(int argc, char **argv);
int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
END
PYTHONPATH=python PYTHONHOME=$prefix ./old-python - <<'END'
import os
from cushim import driver

assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"
assert driver.cuInit(0) == (driver.CUresult.CUDA_SUCCESS,)
END

# A symbol that glibc 2.17 lacks would stay unresolved in a library, even in one that nothing loads.
while IFS= read -r -d '' file; do
    unresolved=$(LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 "$loader" \
        --library-path "$libraries:$work/installed/lib" "$file" 2>&1 |
        grep -E 'undefined symbol|not found' | grep -vE 'symbol: _?Py') || true
    [[ ! $unresolved ]] || fail "$unresolved"
done < <(find "$work/installed" "$work/python" -type f -name '*.so*' -print0)

unset CUSHIM_CUDA_LIBRARY
test_variant "$variant" 'loading scenarios/callbacks check' "${options[@]}"
