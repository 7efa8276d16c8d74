#!/usr/bin/env bash
# Usage: wheels.sh BUILD small|all
# Installs NVIDIA's wheels for Windows as pip would in a virtual environment. Under wine, each
# spec's standalone shims must then find their DLL there, and every symbol in it; and NVRTC must
# compile a kernel. The wheels' own headers must fit the shims, which come from Linux's.
# "small" fetches 0.2 GB. "all" fetches 1.5 GB, and adds cuBLAS, cuDNN, cuFFT, cuSOLVER, cuSPARSE.

# shellcheck source=tests/windows/common.sh
source "$(dirname "$0")/common.sh"
wine=("$root/scripts/wine" "$1")
specs=(cudart cupti curand nvjitlink nvrtc nvvm)
wheels=(nvidia-cuda-{runtime==13.0.96,cupti==13.0.85,nvrtc==13.0.88} nvidia-curand==10.4.0.35
    nvidia-{nvjitlink==13.0.88,nvvm==13.0.88})
if [[ $2 == all ]]; then
    specs+=(cublas cublaslt cublasxt cudnn cufft cufftxt cusolver cusolversp cusparse)
    wheels+=(nvidia-{cublas==13.1.0.3,cudnn-cu13==9.19.0.56,cufft==12.0.0.61}
        nvidia-{cusolver==12.0.4.66,cusparse==12.6.3.3})
fi
grep -q 'define CUDA_VERSION 13000' "$CUDA_INCLUDE/cuda.h" ||
    skip "the wheels are of CUDA 13.0, and $CUDA_INCLUDE is not"

environment=$deps/windows-13.0-$2
if [[ ! -d $environment ]]; then
    note "Fetching NVIDIA's wheels for Windows, which are under its licence, into $environment"
    python3 -m pip --version &>/dev/null || need_packages python3-pip
    python3 -m pip install --quiet --no-deps --no-compile --no-cache-dir --only-binary :all: \
        --platform win_amd64 --root-user-action ignore --target "$work/fetched/Lib/site-packages" \
        "${wheels[@]}"
    mkdir -p "$deps"
    mv -T "$work/fetched" "$environment.$$"
    mv -T "$environment.$$" "$environment" || rm -r "$environment.$$" # another run was first
fi
export VIRTUAL_ENV=Z:$environment
nvidia=$environment/Lib/site-packages/nvidia

flat=$work/flat
generate nvrtc --standalone -o "$flat" -I "$CUDA_INCLUDE"
mingw -shared -static-libgcc "$flat/cushim.c" -o "$work/runtime.dll"

for spec in "${specs[@]}"; do
    generate "$spec" -o "$work/$spec" -I "$CUDA_INCLUDE"
    msvc -isystem "$nvidia/cu13/include" -isystem "$nvidia/cudnn/include" \
        -isystem "$CUDA_INCLUDE" "$work/$spec/cushim_$spec.c"

    generate "$spec" --standalone -o "$flat" -I "$CUDA_INCLUDE"
    generate "$spec" -o "$work/facts_$spec" -I "$CUDA_INCLUDE" --target facts \
        --templates "$here/../libraries/templates"
    mingw -c "$flat/cushim_$spec.c" -o "$work/$spec.o"
    mingw -I "$flat" -I "$work/facts_$spec" "$here/../libraries/exports.c" "$work/$spec.o" \
        "$work/runtime.dll" -o "$work/exports.exe"
    printf '%s: ' "$spec"
    "${wine[@]}" "$work/exports.exe" || failed+=" $spec"
done
[[ ! ${failed:-} ]] || die "these do not match their DLL:$failed"

echo "A spec can add Direct3D, as the manual says."
awk '/^```/ { inside = 0 } /^{ "format"/ { inside = 1 } inside' "$root/docs/windows.md" >"$work/d3d.json"
generate "$work/d3d.json" --standalone --strict -o "$work/d3d" -I "$nvidia/cu13/include"
grep -q cushim_cuGraphicsD3D11RegisterResource "$work/d3d/cushim_cuda.h"
msvc "$work/d3d/cushim_cuda.c"

mingw -I "$flat" "$here/real_nvrtc.c" "$work/nvrtc.o" "$work/runtime.dll" -o "$work/nvrtc.exe"
"${wine[@]}" "$work/nvrtc.exe"
