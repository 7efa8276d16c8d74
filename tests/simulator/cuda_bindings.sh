#!/usr/bin/env bash
# Usage: cuda_bindings.sh LIBRARY. Fetches cuda-bindings once and runs cuda_bindings.py on it.

# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

version=13.3.1
if ! python3 -m pip --version >/dev/null 2>&1; then
    echo "skipped: there is no python3 with pip to fetch cuda-bindings"
    exit 77
fi
site=$deps/cuda-bindings-$version-$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
if [[ ! -d $site ]]; then
    rm -rf "$site.part"
    PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore \
        python3 -m pip install --quiet --target "$site.part" "cuda-bindings==$version"
    mv "$site.part" "$site"
fi
LD_LIBRARY_PATH=$(dirname "$1") PYTHONPATH=$site python3 "$(dirname "$0")/cuda_bindings.py"
