# shellcheck shell=bash
# What the consumer tests share. CMakeLists.txt sets SOURCE, BUILD, CUDA_INCLUDE, VERSION and CC.

set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r "$SOURCE/tests/consumers/app" "$work/my app"
cd "$work"

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Installs in one place and moves the tree to $1, so that a remembered prefix cannot work.
install_and_move() {
    cmake --install "$BUILD" --prefix "$work/first" >/dev/null
    mv "$work/first" "$1"
}

# build_and_test_app [CMAKE OPTION]...
build_and_test_app() {
    cmake -S "my app" -B "app build" "$@"
    cmake --build "app build" --parallel 2
    ctest --test-dir "app build" --output-on-failure --no-tests=error
}
