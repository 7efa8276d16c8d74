#!/usr/bin/env bash
# However a program reaches the driver, it is checked, once.

# shellcheck source=tests/run/common.sh
source "$(dirname "$0")/common.sh"
twice='cuMemFree refused'

run 0 subject work
prints copied
is_quiet
run 0 --leaks subject work
has err 'still live at exit'
run 0 subject free-twice
reports "$twice"
run 0 --check 0 subject free-twice
is_quiet
for name in libcuda.so.1 libcuda.so; do
    for way in dlsym lookups; do
        run 0 opener $name $way
        prints '0 1'
        reports "$twice"
    done
done

# Children, whether forked or started.
run 0 subject fork free-twice
reports "$twice"
run 0 sh -c 'cd / && sh -c "subject free-twice"; true'
reports "$twice"
run 0 --leaks subject fork early
prints 3
is_quiet
run 0 subject work fork early
reports 'because of fork'

# The driver is found where the program would find it, or by the variable.
LD_LIBRARY_PATH=${SIMULATOR%/*} expect 0 "$RUN" subject free-twice
reports "$twice"
CUSHIM_CUDA_LIBRARY=$SIMULATOR expect 0 "$RUN" subject free-twice
reports "$twice"

# A run within a run has one forwarder, before the outer one's driver.
run 0 --trace trace "$RUN" "$RUN" subject free-twice
reports "$twice"
has trace 'cuInit\('
run 0 --check 0 "$RUN" subject free-twice
is_quiet

# A forwarder that was built with a sanitizer cannot be preloaded into other programs.
if [[ -z $SANITIZE ]]; then
    expect 0 "$RUN" subject_with_rpath free-twice
    reports "$twice"
    run 0 --preload env "LD_LIBRARY_PATH=${SIMULATOR%/*}" subject free-twice
    reports "$twice"
fi

# ASan starts behind a preloaded forwarder, in a child too, and keeps the user's options.
if [[ -x $PROGRAMS/subject_with_asan ]]; then
    ASAN_OPTIONS=detect_leaks=0 expect 0 "$RUN" subject_with_asan free-twice
    reports "$twice"
    ASAN_OPTIONS=detect_leaks=0:atexit=1 run 0 --preload env subject_with_asan free-twice
    reports "$twice"
    has err 'AddressSanitizer exit stats'
else
    echo "skipped a program with ASan: this build has a sanitizer itself, or ASan does not run here"
fi

# Shims in the program defer to the forwarder, even if told to check.
run 0 subject_on_shims work
is_quiet
run 0 env CUSHIM_CHECK=1 subject_on_shims overrun
reports 'cuMemsetD8: .* overruns'
run 0 subject_on_shims dead-stream
reports 'cuMemAllocAsync refused'
run 0 --error-exitcode 9 --trace trace --fail cuCtxGetId:0:999 owner
reports 'still live'
has err '4096 bytes'
has trace 'cuCtxGet' 0
run 0 --stacks owner
has err 'owner.lua:12' 2 # once on request, and once at exit

# Each lookup gives the same symbol as without a forwarder, at every version and in both variants.
mapfile -t symbols < <(nm --dynamic --defined-only "$SIMULATOR" | grep -oE ' cu[A-Z].*' | tr -d ' ')
opener "$SIMULATOR" list "${symbols[@]}" >plain
has plain '^cuLaunchKernel 7000 cuLaunchKernel_ptsz$'
run 0 opener libcuda.so.1 list "${symbols[@]}"
cmp plain out || fail "lookups differ"
run 0 opener libcuda.so.1 where cuDevicePrimaryCtxRelease cuCtxPushCurrent cuGraphInstantiate \
    cuGraphInstantiate_v2 cuMemcpyHtoD_v2_ptds cuCtxCreate_v3
has out 'libcuda.so.1$' 6
