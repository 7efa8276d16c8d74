#!/usr/bin/env bash
# Plain dh builds the packages of debian/, and those of the libraries work without the others.

# shellcheck source=tests/packagers/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$here/debian" cushim
# CMake and libclang may have come from elsewhere than the packages that debian/control names.
(cd cushim && DEB_BUILD_OPTIONS="noopt noautodbgsym parallel=$jobs" DEB_CFLAGS_STRIP=-g \
    DPKG_DEB_COMPRESSOR_TYPE=none quietly dpkg-buildpackage --build=binary --no-sign --no-check-builddeps)

unpack() {
    for package; do
        dpkg-deb --extract "$package"_*.deb root
    done
}

for package in libcushim0 libcushim-dev cushim-simulator; do
    [[ $(dpkg-deb --field "$package"_*.deb Depends) != *clang* ]] || fail "$package needs libclang"
done
[[ $(dpkg-deb --field cushim_*.deb Depends) == *libclang* ]] || fail "cushim does not need libclang"

unpack libcushim0 libcushim-dev
libraries=$work/root/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
[[ -f $libraries/libcushim.so ]] || fail "the runtime is not in the multiarch folder"
mkdir binding
cat >binding/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.20)
project(binding C)
find_package(cushim REQUIRED)
add_executable(shims "$app/shims.c")
target_link_libraries(shims PRIVATE cushim::cuda)
END
quietly cmake -S binding -B binding/build "-DCMAKE_PREFIX_PATH=$work/root/usr"
quietly cmake --build binding/build

unpack cushim cushim-simulator
CUSHIM_CUDA_LIBRARY=$(PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --variable=simulator cushim) \
    binding/build/shims
[[ $(readelf --dynamic root/usr/bin/cushim) != *PATH* ]] || fail "the command has a run path"
test_app "-DCMAKE_PREFIX_PATH=$work/root/usr"

"$here/options.sh" cushim/obj-* # here, to save it a build of its own
