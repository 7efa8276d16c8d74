#!/usr/bin/env bash
# Usage: samples.sh BUILD-FOLDER CUDA-INCLUDE-DIR [PAGE]...
# Tries each fenced sample of the manual against an installed cushim, on the simulator, in a fresh
# copy of project/. A sample fails unless it works as it stands or markers.txt says what to do.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
build=$(realpath "$1") cuda=$(realpath "$2")
shift 2
cd "$here/../.."
pages=("$@")
(($#)) || pages=(README.md docs/*.md)

for need in jq make pkg-config python3 /usr/include/{zlib,sqlite3}.h; do
    if [[ ! -f $need ]] && ! command -v "$need" >/dev/null; then
        echo "skipped: the samples need $need"
        exit 77
    fi
done
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Provides the files and variables that the samples take for granted.
set_up() {
    export prefix=$work/prefix TOOLKIT=$work/toolkit CC=${CC:-cc}
    export NEXT=$TOOLKIT CUDA_13_0=$TOOLKIT CUDA_13_2=$TOOLKIT CUDA_PATH=$TOOLKIT
    export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix
    cmake --install "$build" --prefix "$prefix" >/dev/null
    mkdir "$TOOLKIT"
    ln -s "$cuda" "$TOOLKIT/include"

    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name cushim.pc)")
    export PKG_CONFIG_PATH
    CUSHIM_CUDA_LIBRARY=$(pkg-config --variable=simulator cushim)
    LD_LIBRARY_PATH=$(pkg-config --variable=libdir cushim):$(dirname "$CUSHIM_CUDA_LIBRARY")
    export CUSHIM_CUDA_LIBRARY LD_LIBRARY_PATH

    cp -r "$here/project" "$work"
    (
        cd "$work/project"
        compile binding.c -o my_tests
        cushim generate cuda -o shims
        cushim generate my_cuda.json -o src/generated
    )
}

compile() {
    # shellcheck disable=SC2046 # a list of flags
    "$CC" -std=gnu11 -Wall -Wextra -Wpedantic -Werror -pthread -isystem "$cuda" "$@" \
        $(pkg-config --cflags --libs cushim-cuda) -Wl,--as-needed "$CUSHIM_CUDA_LIBRARY"
}

# Each try_LANGUAGE finds its sample in the file "sample".

try_c() {
    if grep -q '\bmain(' sample; then
        compile -x c sample -x none -o program
    else
        compile -x c fragment.c.in -x none -o program
    fi
    timeout 20 ./program
}

try_json() {
    cushim generate ./sample -o out -I "$cuda" -I /usr/include
}

try_cmake() {
    cmake -S . -B build
    cmake --build build
    ctest --test-dir build --output-on-failure
}

try_make() {
    rm -rf shims
    make -f sample
    make -f sample --question
    ! make -f sample --question --what-if="$TOOLKIT/include/cuda.h"
}

try_python() {
    timeout 20 python3 sample
}

# Other commands might install, download or write outside this folder.
try_sh() {
    if grep -vE '^(\w+=(\$\([^)]*\))?\S* +)*(cushim|cc|jq|\./my_tests|python my_tests.py)( |$)|^( |#|$)' sample; then
        echo 'this test does not run such commands'
        return 1
    fi
    bash -euo pipefail -c 'python() { python3 "$@"; }; source sample'
}

# Writes each sample of a page to $work/samples/PAGE:LINE:LANGUAGE.
extract() {
    awk -v start="$work/samples/$(basename "$1")" '
        /^ *```/ { file = file ? "" : start ":" NR ":" substr($1, 4); next }
        file { print > file }' "$1"
}

markers() {
    grep -vE '^(#|$)' "$here/markers.txt"
}

# Sets action and argument from the marker for the sample $1 of the page $2.
find_marker() {
    local page text
    while IFS=$'\t' read -r page text action argument; do
        if [[ $page == "$2" ]] && grep -qF -- "$text" "$1"; then
            printf '%s\t%s\n' "$page" "$text" >>"$work/used"
            return
        fi
    done < <(markers | sed 's/ | /\t/g')
    action='' argument=''
}

# Call it in a subshell that is no condition, or "set -e" would not hold inside.
try() {
    local file=$1 language=$2
    rm -rf "$work/copy"
    cp -r "$work/project" "$work/copy"
    cd "$work/copy"
    cp "$file" sample
    case $action in
    inside) printf '%b%s\n%b\n' "${argument%%@*}" "$(<"$file")" "${argument#*@}" >sample ;;
    with) export "${argument?}" ;;
    esac
    "try_$language"
}

set_up
mkdir "$work/samples"
touch "$work/used"
for page in "${pages[@]}"; do
    extract "$page"
done

failures=0
for file in "$work"/samples/*; do
    IFS=: read -r page line language <<<"$(basename "$file")"
    [[ ${language:-text} != text ]] || continue # output, a synopsis or a diagram
    [[ $page != tutorial.md && $language != console ]] || continue # transcripts.sh follows those
    find_marker "$file" "$page"
    if [[ $action == skip ]]; then
        echo "$page:$line: $language, not run here: $argument"
        continue
    fi
    set +e
    (
        set -e
        try "$file" "$language"
    ) >"$work/log" 2>&1 </dev/null
    status=$?
    set -e
    if ((status == 0)); then
        echo "$page:$line: $language, passed"
    else
        echo "$page:$line: $language, FAILED with $status; mend it, or see tests/docs/markers.txt"
        tail -n 30 "$work/log" | sed 's/^/    /'
        failures=$((failures + 1))
    fi
done

if (($# == 0)) && markers | sed 's/ | /\t/g' | cut -f 1,2 | grep -vxFf "$work/used"; then
    echo 'FAILED: the markers above match no sample'
    failures=$((failures + 1))
fi
((failures == 0))
