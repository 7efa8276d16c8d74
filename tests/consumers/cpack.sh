#!/usr/bin/env bash
# CPack's archive works wherever it is unpacked.

# shellcheck source=tests/consumers/common.sh
source "$(dirname "$0")/common.sh"

cpack --config "$BUILD/CPackConfig.cmake" -B "$work/packages"
mkdir "some where"
tar --extract --file packages/cushim-"$VERSION"-*.tar.gz --strip-components 1 -C "some where"
rm -r packages
build_and_test_app "-DCMAKE_PREFIX_PATH=$work/some where"
