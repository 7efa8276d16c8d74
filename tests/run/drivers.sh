#!/usr/bin/env bash
# Drivers that are newer, older, stubs, missing or not drivers at all.

# shellcheck source=tests/run/common.sh
source "$(dirname "$0")/common.sh"

export CUSHIM_CUDA_LIBRARY=$PROGRAMS/odd_driver.so
expect 0 "$RUN" opener libcuda.so.1 where cuInit cuFromTheFuture cuGetExportTable cuStreamCreate
prints 'cuInit: libcuda.so.1
cuFromTheFuture: libcushim_driver.so
cuGetExportTable: libcushim_driver.so
cuStreamCreate: missing'
expect 0 "$RUN" opener libcuda.so.1 where-by-lookup cuInit cuMemAlloc cuGetExportTable cuNothing
prints 'cuInit: libcuda.so.1
cuMemAlloc: libcushim_driver.so
cuGetExportTable: libcushim_driver.so
cuNothing: NULL'
expect 0 "$RUN" opener libcuda.so call cuFromTheFuture
prints 42

# Its cuMemFree calls its cuMemFreeAsync, by way of the forwarder.
expect 0 "$RUN" opener libcuda.so.1 dlsym
prints '0 1'
has err 'cuMemFreeAsync' 0
expect 0 "$RUN" --trace trace --fail cuMemFreeAsync:0:999 opener libcuda.so.1 dlsym
prints '0 1'
has trace 'cuMemFreeAsync|cuDriverGetVersion' 0

CUSHIM_CUDA_LIBRARY=$PROGRAMS/stub_driver.so expect 0 "$RUN" opener libcuda.so.1 call cuInit
prints 34

CUSHIM_CUDA_LIBRARY=$work/none.so expect 2 "$RUN" true
has err "cannot load the driver that CUSHIM_CUDA_LIBRARY names: $work/none.so"
CUSHIM_CUDA_LIBRARY=${FORWARDER%/*}/libcushim_driver.so expect 2 "$RUN" true
has err 'is not a CUDA driver'
CUSHIM_CUDA_LIBRARY=$FORWARDER expect 2 "$RUN" true
has err "is cushim's own forwarding library"

unset CUSHIM_CUDA_LIBRARY
LD_LIBRARY_PATH=$PROGRAMS/own expect 0 opener libcuda.so.1 call cuDriverGetVersion
has out 'holds these very shims'

if ! opener libcuda.so.1 none; then
    expect 7 "$RUN" sh -c 'exit 7'
    reports 'no libcuda.so.1 was found, so nothing is checked'
fi
