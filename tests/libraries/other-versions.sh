#!/usr/bin/env bash
# Usage: tests/libraries/other-versions.sh
# Checks the specs against headers that must be fetched: other CUDA versions, NVML and cuFile.
# The generator and the runtime must be built. ctest checks the installed toolkit.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
help_if_asked "$@"
export CUSHIM=$build/generator/cushim CUSHIM_RUNTIME=$build/runtime/libcushim.so

check() {
    note "--- $*"
    "$root/tests/libraries/bundled.sh" "$@"
}

for version in 12.0 "$newest_release"; do
    cuda=$("$root/scripts/cuda-headers" "$version")
    crt=$("$root/scripts/cuda-headers" "$version" crt)
    check compiled cudart "$cuda" "$crt"
done
for version in 12.0 "$newest_release"; do
    for name in nvml nvrtc; do
        headers=$("$root/scripts/cuda-headers" "$version" $name)
        check compiled $name "$headers"
    done
done
# check_with PACKAGE VERSION SPEC...
check_with() {
    local spec folders=()
    for spec in "$1" '' crt; do
        folders+=("$("$root/scripts/cuda-headers" "$2" "$spec")")
    done
    for spec in "${@:3}"; do
        check compiled "$spec" "${folders[@]}"
    done
}

for version in 12.0 12.9 "$newest_release"; do
    check_with cupti "$version" cupti
done
if have micromamba || have mamba || have conda; then
    check_with maths 12.9 cublasxt cufftxt cusolversp
    check_with maths 13.2 cublasxt cufftxt cusolversp
else
    note "Skipped other versions of cublasxt, cufftxt and cusolversp: fetching them needs conda"
fi

need_packages libgl-dev libegl-dev jq
for version in 12.0 "$newest_release"; do
    cuda=$("$root/scripts/cuda-headers" "$version")
    crt=$("$root/scripts/cuda-headers" "$version" crt)
    "$root/tests/libraries/companions.sh" cuda "$cuda"
    "$root/tests/libraries/companions.sh" cudart "$cuda" "$crt"
done

cuda=$("$root/scripts/cuda-headers" 13.0)
cufile=$("$root/scripts/cuda-headers" 13.0 cufile)
CUDA_HOME=$cufile/.. check exported cufile "$cufile" "$cuda"
