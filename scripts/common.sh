# shellcheck shell=bash
# What the scripts share. Sourcing it sets the strict options and these variables:
#   root   the source tree
#   deps   where downloads are kept: $CUSHIM_DEPS_DIR, else .deps in the source tree
#   build  the build folder: $CUSHIM_BUILD_DIR, else build in the source tree
#   jobs   how many things to run at once
#   cuda_releases, newest_release   every supported release of the headers, and the last of them

set -euo pipefail
shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$(realpath -m "${CUSHIM_DEPS_DIR:-$root/.deps}")
build=$(realpath -m "${CUSHIM_BUILD_DIR:-$root/build}")
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
cuda_releases=(12.0 12.1 12.2 12.3 12.4 12.5 12.6 12.8 12.9 13.0 13.1 13.2 13.3 13.4 13.5)
newest_release=${cuda_releases[-1]}
export root deps build jobs newest_release

note() {
    printf '%s\n' "$*" >&2
}

die() {
    note "$(basename "$0"): error: $*"
    exit 2
}

have() {
    command -v "$1" >/dev/null
}

# Prints the comment at the head of the running script, if the first argument asks for help.
help_if_asked() {
    if [[ ${1:-} == -h || ${1:-} == --help ]]; then
        sed -n '2,/^$/s/^# \?//p' "$0"
        exit 0
    fi
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "there is no sudo; run this as root, then try again: $*"
    fi
}

# Installs those of the Debian packages that are missing. Elsewhere it leaves that to the user,
# and CMake names whatever it cannot find.
need_packages() {
    local package missing=()
    have dpkg-query || return 0
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    note "Installing ${missing[*]}"
    as_root apt-get -qq update >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        install -y --no-install-recommends "${missing[@]}" >&2
}

need_build_packages() {
    local packages=(build-essential ninja-build libjansson-dev)
    have cmake || packages+=(cmake)
    compgen -G '/usr/lib/llvm-*/include/clang-c/Index.h' >/dev/null || packages+=(libclang-dev)
    need_packages "${packages[@]}" "$@"
}

# Prints the folder of the installed cuda.h, or else of a fetched one.
cuda_include_dir() {
    local found
    found=$(cmake -P "$root/cmake/PrintCudaHeaders.cmake" 2>&1)
    if [[ -f $found/cuda.h ]]; then
        printf '%s\n' "$found"
    else
        "$root/scripts/cuda-headers"
    fi
}

# configure FOLDER [OPTION...]. A folder that exists keeps its generator and its header.
configure() {
    local folder=$1 first=() headers
    shift
    if [[ ! -f $folder/CMakeCache.txt ]]; then
        headers=$(cuda_include_dir)
        first=("-DCUSHIM_CUDA_INCLUDE_DIR=$headers")
        ! have ninja || first+=(-G Ninja)
    fi
    cmake -S "$root" -B "$folder" --log-level=WARNING "${first[@]}" "$@"
}
