#!/usr/bin/env bash
# Usage: cudart.sh COMPILER TOOLKIT
# The real CUDA runtime, static and shared, takes the forwarder's functions from its lookups.

source_file=$(realpath "$(dirname "$0")/on_cudart.c")
# shellcheck source=tests/run/common.sh
source "$(dirname "$0")/common.sh"

libraries=$2/lib64
if [[ ! -f $libraries/libcudart_static.a || ! -f $libraries/libcudart.so ]]; then
    echo "skipped: $libraries has no CUDA runtime"
    exit 77
fi
"$1" "$source_file" -o static "$libraries/libcudart_static.a" -pthread -ldl -lrt -lstdc++
"$1" "$source_file" -o shared "$libraries/libcudart.so" "-Wl,-rpath,$libraries"

# Alone, since the simulated runtime beside it would take the place of the real one.
mkdir driver && ln -s "$SIMULATOR" driver

for program in ./static ./shared; do
    run 0 $program
    prints "$(LD_LIBRARY_PATH=driver $program)"
    is_quiet
    run 0 --trace trace --fail cuInit:1:CUDA_ERROR_NO_DEVICE $program
    prints 100
    has trace 'cuInit\(.*by --fail'
done

# The simulated runtime: shims are told of it, and a program that was linked with the real one can
# take it instead, and is then checked like any other.
release=$(readelf --dynamic shared | grep -o 'libcudart\.so\.[0-9]*')
simulated=$(realpath -m "${SIMULATOR%/*}/cudart/$release")
if [[ ! -f $simulated ]]; then
    echo "there is no simulated $release to try"
    exit 0
fi
run 0 printenv CUSHIM_CUDART_LIBRARY
prints "$simulated"
CUSHIM_CUDART_LIBRARY=mine run 0 printenv CUSHIM_CUDART_LIBRARY
prints mine
LD_LIBRARY_PATH=${simulated%/*} run 0 --trace trace ./shared
prints 0
is_quiet
has trace 'cuDeviceGetCount\('
