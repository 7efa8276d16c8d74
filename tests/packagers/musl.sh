#!/usr/bin/env bash
# Usage: musl.sh [CMAKE OPTION]...
# The runtime, the shims and the simulator build with musl, and pass the tests that use them.
# The generator is that of $CUSHIM_BUILD_DIR, since Debian has no libclang for musl.

# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

export CC=musl-gcc
check=$deps/check-musl

# From Debian's source package, without adding source archives to the system's lists.
build_check() {
    local apt=(apt-get -qq "-oDir::State::Lists=$work/lists" "-oDir::Cache=$work/cache"
        "-oDir::Etc::SourceList=$work/sources.list" "-oDir::Etc::SourceParts=$work/none")
    mkdir -p lists/partial cache none
    # shellcheck disable=SC2016 # apt's own placeholders
    apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) main' \
        'Component: main' | grep /debian | sort -u >sources.list
    quietly "${apt[@]}" update
    quietly "${apt[@]}" source check
    quietly cmake -S check-*/ -B check -G Ninja -DBUILD_TESTING=OFF -DCMAKE_POSITION_INDEPENDENT_CODE=ON
    quietly cmake --build check --parallel "$jobs"
    quietly cmake --install check --prefix "$work/installed"
    mkdir -p "$deps"
    mv installed "$check"
}

[[ -d $check ]] || build_check
options=("-DCMAKE_FIND_ROOT_PATH=$check" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}"=ONLY"
    -DCMAKE_PREFIX_PATH=/ -DCUSHIM_BUILD_GENERATOR=OFF "-DCUSHIM_GENERATOR=$build/generator/cushim" "$@")
build_variant "$build/ci/musl" "${options[@]}" -DBUILD_TESTING=OFF
test_variant "$build/ci/musl" 'runtime loading scenarios check torture' "${options[@]}"
[[ $(readelf --dynamic "$build/ci/musl/runtime/libcushim.so") == *'[libc.so]'* ]] ||
    fail "the runtime was not built for musl"
