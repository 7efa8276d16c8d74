#!/usr/bin/env bash
# A project fetches cushim from a git URL and builds it as its own subproject.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

# A repository of the working tree as it is now, which need not be a checkout.
mkdir repository
cp -r "$SOURCE"/{CMakeLists.txt,cmake,generated,generator,runtime,simulator,specs,templates} repository
git -C repository init --quiet --initial-branch main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
    commit --quiet --message snapshot

build_and_test_app "-DREPOSITORY=file://$work/repository" "-DCUSHIM_CUDA_INCLUDE_DIR=$CUDA_INCLUDE"

grep -qx 'CMAKE_BUILD_TYPE:STRING=' "app build/CMakeCache.txt" ||
    fail "cushim chose the parent's build type"
cmake --install "app build" --prefix "$work/prefix"
[[ ! -e prefix ]] || fail "cushim added itself to the parent's installation"
