#!/usr/bin/env bash
# Usage: tests/standalone/releases.sh
# Which real releases fit the shims of another one, and which are refused. The generator must be
# built.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
help_if_asked "$@"
CUSHIM=$build/generator/cushim
# shellcheck source=tests/standalone/common.sh
source "$root/tests/standalone/common.sh"

# Sets `toolkit` to the flags for a release's headers, and the runtime's.
choose() {
    local cuda crt
    cuda=$("$root/scripts/cuda-headers" "$1") crt=$("$root/scripts/cuda-headers" "$1" crt)
    toolkit=(-I "$cuda" -I "$crt" -I "$root/runtime/include")
}

# shims SPEC RELEASE
shims() {
    choose "$2"
    generate "$1" -o out "${toolkit[@]}"
    source=out/cushim_$1.c
}

fits() {
    local release
    for release; do
        choose "$release"
        gcc -std=c11 "${strict[@]}" -fsyntax-only "${toolkit[@]}" "$source"
    done
}

# differs RELEASE TEXT
differs() {
    choose "$1"
    refuses "$2" "${toolkit[@]}" "$source"
}

shims cuda 12.0
fits 12.1 12.4 12.9
differs 13.0 "cuMemAdvise differs"
shims cuda 13.0
fits 13.1 "$newest_release"
differs 12.9 "this header lacks cu"
shims cudart 12.0
fits 12.4 12.9
differs 13.0 "CUDART_VERSION differs"
shims cudart 13.0
fits 13.1 "$newest_release"
shims cudart "$newest_release"
differs 13.1 "struct cudaHostNodeParamsV2 differs"

# The committed header, and a standalone one, follow the cuda.h of any release.
choose "$newest_release"
generate cuda -o flat --standalone "${toolkit[@]}"
for release in "${cuda_releases[@]}"; do
    choose "$release"
    compiles "${toolkit[@]}" -include "$root/generated/c/cushim_cuda.h"
    compiles -isystem "${toolkit[1]}" -include cuda.h -include flat/cushim_cuda.h
done
echo "Each release fits, or is refused, as expected."
