#!/usr/bin/env bash
# find_package works with whichever of a distribution's packages are installed.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

mkdir probe
cat >probe/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.20)
project(probe C)
find_package(cushim REQUIRED COMPONENTS ${WANTED})
find_package(cushim REQUIRED)
foreach(name IN ITEMS runtime runtime_static cuda cuda_dropin sim cushim)
  if(TARGET cushim::${name})
    list(APPEND found ${name})
  endif()
endforeach()
list(JOIN found " " found)
file(WRITE "${CMAKE_BINARY_DIR}/targets" "${found}")
add_executable(program program.c)
target_link_libraries(program PRIVATE cushim::runtime)
END
printf '#include <cushim.h>\nint main(void) { return *cushim_last_error(); }\n' >probe/program.c

install_components() {
    for component; do
        cmake --install "$BUILD" --prefix "$work/prefix" --component "$component" >/dev/null
    done
}

probe() {
    cmake -S probe -B build "-DCMAKE_PREFIX_PATH=$work/prefix" -DWANTED= -DCUSHIM_GENERATOR= "$@" &>log
}

# expect_targets TARGETS [CMAKE OPTION]...
expect_targets() {
    probe "${@:2}" || { cat log && fail "find_package fails where there should be $1"; }
    [[ $(<build/targets) == "$1" ]] || fail "the targets are '$(<build/targets)', not '$1'"
}

# expect_refusal MESSAGE [CMAKE OPTION]...
expect_refusal() {
    ! probe "${@:2}" || fail "find_package succeeds where it should say: $1"
    grep -qF "$1" < <(tr -s ' \n' ' ' <log) || { cat log && fail "it does not say: $1"; }
}

libraries='runtime runtime_static cuda cuda_dropin'
install_components runtime development
[[ ! -e prefix/bin ]] || fail "the generator comes with the libraries"
expect_targets "$libraries"
expect_refusal 'cushim::cushim is not installed' -DWANTED=cushim
expect_targets "$libraries cushim" -DWANTED=cushim "-DCUSHIM_GENERATOR=$BUILD/generator/cushim"

install_components simulator generator
expect_targets "$libraries sim cushim"
install_and_move whole
diff <(cd whole && find . | sort) <(cd prefix && find . | sort) || fail "a file is in no component"

rm -r prefix/{bin,lib/cushim,lib/libcushim.a,lib/libcushim_cuda.so.*}
expect_targets runtime
cmake --build build
build/program

rm prefix/lib/libcushim.so.*
expect_refusal 'runtime library is not installed'
