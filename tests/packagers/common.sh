# shellcheck shell=bash
# What the packagers' tests share. They build the whole project again, so .ci/run starts them and
# ctest does not. Each works in a temporary folder that holds a copy of the sources, in cushim/.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

here=$root/tests/packagers
app=$root/tests/consumers/app
CUDA_INCLUDE=$(cuda_include_dir)
export here app CUDA_INCLUDE

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir cushim
git -C "$root" ls-files -z --cached --others --exclude-standard -- ':!tests' ':!.*' |
    tar --create --directory "$root" --null --ignore-failed-read --files-from - | tar --extract -C cushim

fail() {
    note "FAILED: $*"
    exit 1
}

# Runs a command, and shows its output only if it fails.
quietly() {
    "$@" &>"$work/log" || { tail -n 60 "$work/log" >&2 && fail "$*"; }
}

# Builds and tests the sample project against an installed cushim, with these CMake options.
test_app() {
    rm -rf "$work/app"
    quietly cmake -S "$app" -B "$work/app" -G Ninja "$@"
    quietly cmake --build "$work/app" --parallel "$jobs"
    quietly ctest --test-dir "$work/app" --output-on-failure --no-tests=error
}

# build_variant FOLDER [CMAKE OPTION]...
build_variant() {
    quietly configure "$1" -DCMAKE_BUILD_TYPE=None -DCUSHIM_WERROR=ON "${@:2}"
    quietly cmake --build "$1" --parallel "$jobs"
}

# test_variant FOLDER 'SUITE...' [CMAKE OPTION]...
# Builds and runs only the tests in those folders of tests/, less the longest runs of pure logic.
test_variant() {
    local suite suites targets=() status=0
    read -ra suites <<<"$2"
    for suite in "${suites[@]}"; do
        targets+=("tests/$suite/all")
    done
    quietly configure "$1" -DCMAKE_BUILD_TYPE=None -DCUSHIM_WERROR=ON "${@:3}" -DBUILD_TESTING=ON
    quietly cmake --build "$1" --parallel "$jobs" --target "${targets[@]}"
    for suite in "${suites[@]}"; do
        ctest --test-dir "$1/tests/$suite" --parallel "$jobs" --output-on-failure \
            --no-tests=error -LE once -E 'strangers|many_counts|random_|torture_on' || status=1
    done
    return $status
}
