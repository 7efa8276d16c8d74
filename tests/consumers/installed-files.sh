#!/usr/bin/env bash
# The installed tree has the promised files, and its libraries keep to themselves.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

install_and_move prefix
cd prefix

for file in bin/cushim include/cushim{,_cuda,_shim,_sim}.h lib/libcushim.{so,a} \
    lib/libcushim_cuda{.so,_dropin.a} lib/cushim/sim/libcuda.so.1 \
    lib/pkgconfig/cushim{,-cuda,-cuda-dropin}.pc lib/cmake/cushim/cushimConfig{,Version}.cmake \
    share/cushim/cushim_cuda.json share/cushim/specs/{cuda,spec.schema}.json \
    share/man/man1/cushim.1 share/bash-completion/completions/cushim; do
    [[ -f $file ]] || fail "$file is not installed"
done
[[ -z $(find . -name 'libcuda.so*' -not -path './lib/cushim/*/*') ]] ||
    fail "the simulator is where the loader may take it for the driver"
if [[ -n $(compgen -G "$BUILD/simulator/cudart/libcudart.so.*") ]]; then
    [[ $(env -u LD_LIBRARY_PATH ldd lib/cushim/sim/cudart/*) == *"/sim/cudart/../libcuda.so.1 "* ]] ||
        fail "the simulated runtime does not find its driver"
fi
[[ $(ls lib/cushim/sim) != *libcudart* ]] || fail "the simulated runtime would hide the real one"
[[ $(bin/cushim --version) == *"$VERSION"* ]] || fail "bin/cushim does not report $VERSION"

# The first call ends in the forwarder, and the second in the simulator behind it.
echo 'int cuInit(int); int main(void) { return cuInit(0) != 999 || cuInit(0) != 0; }' |
    "$CC" -xc - -xnone lib/cushim/sim/libcuda.so.1 -o "$work/program"
TMPDIR=$work bin/cushim run --sim --fail cuInit:1:999 "$work/program" || fail "run does not work"
[[ $(readelf --dynamic bin/cushim-run) != *clang* ]] || fail "cushim-run needs libclang"

for library in libcushim.so libcushim_cuda.so; do
    dynamic=$(readelf --dynamic "lib/$library")
    [[ $dynamic == *"[$library.${VERSION%%.*}]"* ]] || fail "$library has no versioned soname"
    [[ $dynamic == *NODELETE* ]] || fail "dlclose may unmap $library"
    [[ $dynamic != *libcuda.so* ]] || fail "$library links the driver"
    [[ $dynamic != *'path: [/'* ]] || fail "$library has an absolute run path"
    if nm --dynamic --defined-only "lib/$library" | grep -v ' cushim_'; then
        fail "$library exports private symbols"
    fi
done

if readelf --syms --wide lib/libcushim_cuda_dropin.a | grep -E 'GLOBAL +DEFAULT +[0-9]+ '; then
    fail "the drop-in archive has forwarders that are not hidden"
fi
