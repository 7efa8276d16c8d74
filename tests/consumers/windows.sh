#!/usr/bin/env bash
# Usage: windows.sh TOOLCHAIN
# A cross build for Windows installs what it should, and a project that finds it runs under wine.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

prefix="$work/my prefix"
install_and_move "$prefix"
diff - <(cd "$prefix" && find . -name '*.dll' -o -name '*.a' | LC_ALL=C sort) <<'END' ||
./bin/cushim.dll
./bin/cushim_cuda.dll
./lib/cushim/sim/cudart64_13.dll
./lib/cushim/sim/libnvcuda.dll.a
./lib/cushim/sim/nvcuda.dll
./lib/libcushim.a
./lib/libcushim.dll.a
./lib/libcushim_cuda.dll.a
./lib/libcushim_cuda_dropin.a
END
    fail "other libraries were installed"

# None needs a DLL of the compiler's, such as its pthreads, and none links the driver.
needed=$("$OBJDUMP" -p "$prefix"/bin/*.dll "$prefix"/lib/cushim/sim/nvcuda.dll | sed -n 's/.*DLL Name: //p')
[[ $(LC_ALL=C sort -u <<<"$needed" | xargs) == 'KERNEL32.dll cushim.dll msvcrt.dll' ]] ||
    fail "the DLLs need $needed"
# The simulated runtime is built on the simulated driver.
needed=$("$OBJDUMP" -p "$prefix"/lib/cushim/sim/cudart64_13.dll | sed -n 's/.*DLL Name: //p')
[[ $(LC_ALL=C sort -u <<<"$needed" | xargs) == 'KERNEL32.dll msvcrt.dll nvcuda.dll' ]] ||
    fail "the simulated runtime needs $needed"

cmake -S "my app" -B "app build" "-DCMAKE_TOOLCHAIN_FILE=$1" "-DCMAKE_PREFIX_PATH=$prefix" \
    "-DCUSHIM_GENERATOR=$CUSHIM"
cmake --build "app build" --parallel 2

# The DLLs beside a program come before those of the build, which are on wine's path.
cp "$prefix"/bin/*.dll "app build"
export CUSHIM_CUDA_LIBRARY=Z:$prefix/lib/cushim/sim/nvcuda.dll
export CUSHIM_RULER_LIBRARY="Z:$work/app build/libruler.dll"
for program in shims dropin measure; do
    "$SOURCE/scripts/wine" "$BUILD" "app build/$program.exe" || fail "$program failed"
done
