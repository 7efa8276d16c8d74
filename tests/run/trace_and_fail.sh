#!/usr/bin/env bash
# --trace and --fail.

# shellcheck source=tests/run/common.sh
source "$(dirname "$0")/common.sh"
hex='0x[0-9a-f]+'
whole='^process [0-9]+ thread [0-9]+: cu[A-Za-z0-9_]+\(.*\) = .* \(.*[0-9]+\.[0-9]{3} us\)$'

run 0 --trace trace subject ask
run 137 --trace trace subject daemon work die
has trace "$whole" 9
has trace '' 9
has trace "cuMemAlloc\(bytesize=256\) = CUDA_SUCCESS, dptr=$hex \("
has trace "cuLaunchKernel\(f=$hex, gridDimX=3, .* hStream=NULL, kernelParams=$hex, extra=NULL\)"

run 0 --trace trace subject awkward
has trace "$whole" "$(wc -l <trace)"
grep -qF 'name="a\"b\\c\nd\x1b[0m\xff%s") = CUDA_ERROR_NOT_FOUND (' trace || fail "$(<trace)"
has trace 'name="x{256}"\.\.\.\)'
has trace '\(attrib=CU_DEVICE_ATTRIBUTE_WARP_SIZE, dev=0\) = CUDA_SUCCESS, pi=32 '
has trace '\(attrib=9999, dev=-1\) = CUDA_ERROR_[A-Z_]+ \('
has trace 'cuDeviceGetName\(len=64, dev=0\) = CUDA_SUCCESS, name="[A-Za-z ]+" '
has trace 'cuMemAlloc\(dptr=NULL, bytesize=1\) = CUDA_ERROR_INVALID_VALUE'
has trace '\(mode=CU_STREAM_CAPTURE_MODE_RELAXED\) = CUDA_SUCCESS, mode=CU_STREAM_CAPTURE_MODE_GLOBAL'
has trace 'pCopy=\{srcXInBytes=0, .*srcMemoryType=CU_MEMORYTYPE_HOST, .*Height=7\}'
has trace 'bias=0\.5\)'
has trace "dependencies=\[$hex\], numDependencies=1\)"
has trace "numNodes=2\) = CUDA_SUCCESS, nodes=\[$hex, $hex\], numNodes=2 "

run 0 --trace - --fail cuModuleLoad:1:1 --fail cuGraphAddHostNode:1:1 subject wild
has err 'fname=<unreadable 0x8>\) = CUDA_ERROR_INVALID_VALUE \(by --fail, '
has err 'dependencies=\[<unreadable 0x10>\], numDependencies=1, nodeParams=<unreadable 0x18>'

# A mistake costs no file: not the program where FILE is forgotten, nor an earlier trace.
cp "$PROGRAMS/subject" app
for word in ask true; do
    run 2 --trace ./app $word
    reports 'would empty ./app, which is not an earlier trace'
    expect 0 cmp app "$PROGRAMS/subject"
done
cp trace earlier
run 127 --trace trace no-such-program
run 126 --trace trace ./earlier
run 126 --error-exitcode 9 --trace trace "$work"
expect 0 cmp trace earlier
run 127 --trace new no-such-program
expect 1 test -e new

run 0 --trace /dev/full subject work
prints copied
reports 'the trace in /dev/full misses calls: No space left'

# The name of a descriptor means the caller's file, whatever a process has under that number.
run 0 --trace /dev/fd/3 sh -c 'subject ask 3>own' 3>trace
has trace "$whole"
has own '' 0
piped() {
    "$RUN" --sim "$@" | cat
}
for options in --check=1 --error-exitcode=9; do
    expect 0 piped $options --trace /dev/stdout bash -c '(subject ask >own); true'
    has out "$whole"
    has own '' 1
    # The first process has let go of the pipe: a child that still has it goes on.
    expect 0 piped $options --trace /dev/stdout bash -c 'exec 3>&1 >own; (subject ask >&3); true'
    has out "$whole"
    expect 0 piped $options --trace /dev/stdout bash -c 'exec subject ask >own'
    has own '' 1
    reports 'misses calls: Bad file descriptor'
done

# A pipe counts by what it is, whatever its path, and its reader's end does the program no harm.
expect 0 piped --trace /proc/self/fd/1 subject ask
has out "$whole"
mkfifo named
run 2 --trace /dev/fd/3 subject ask 3<>named
has err 'named pipe'
exec 3> >(:)
wait $!
run 0 --trace /dev/fd/3 subject ask
reports 'misses calls: Broken pipe'
exec 3>&-

# Lines stay whole, and each process counts for itself.
run 0 --trace trace --fail cuDriverGetVersion:500:999 sh -c 'subject threads & subject threads; wait'
prints $'failed\nfailed'
has trace "$whole" 1600
[[ $(cut -d: -f1 trace | sort -u | wc -l) == 8 ]] || fail "the trace does not name 8 threads"
run 0 --fail cuDriverGetVersion:2:999 subject ask fork ask ask
prints $'0\n0\n999'

run 0 --fail cuMemAlloc:2:CUDA_ERROR_OUT_OF_MEMORY --fail=cuMemAlloc_v2:4:12345 subject allocate
prints '0 2 0 12345'
is_quiet
run 0 --check 0 --fail cuMemAlloc:0:2 subject allocate
prints '2 2 2 2'

# The failed call never reached the driver, so the next free is the first.
run 0 --fail cuMemFree:1:999 opener libcuda.so.1 lookups
prints '999 0'
is_quiet
