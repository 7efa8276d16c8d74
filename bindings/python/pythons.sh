# shellcheck shell=bash
# What scripts/wheels and run-tests share. A Python is named like 3.12, 3.14t or windows-3.14.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
unset PYTHONDONTWRITEBYTECODE # or each of many processes compiles its imports again
package=$root/bindings/python
glibc=2.17
build_tools=(setuptools==80.9.0 build==1.3.0 auditwheel==6.4.2)
host=3.11 # the Python that does what any would do
export package host

check_names() {
    local name
    for name; do
        [[ $name =~ ^(windows-)?3\.[0-9]+t?$ ]] ||
            die "$name is not a Python such as 3.12, 3.14t or windows-3.14"
    done
}

# The interpreter's ABI, as a wheel's name has it.
abi_of() {
    local version=${1#windows-}
    printf 'cp%s\n' "${version/./}"
}

# once STAMP TEXT COMMAND... runs the command unless the stamp holds the text. Other callers wait.
once() {
    mkdir -p "$deps"
    (
        flock 9
        [[ $(cat "$1" 2>/dev/null) == "$2" ]] || {
            "${@:3}" >&2 9>&-
            printf '%s' "$2" >"$1"
        }
    ) 9>"$deps/$(tr / - <<<"${1#"$deps/"}").lock"
}

# from_conda FOLDER PLATFORM PACKAGE...
from_conda() {
    local conda
    conda=$(type -P micromamba mamba conda | sed -n 1p) || true
    [[ $conda ]] || die "$3 comes from conda-forge: install micromamba, mamba or conda"
    rm -rf "$1"
    CONDA_SUBDIR=$2 CONDA_OVERRIDE_WIN=10 flock "$deps/conda.lock" \
        "$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:3}"
}

create_python() {
    local name=$1 folder=$2 version=${1#windows-} wanted
    wanted=python=$version
    [[ $version != *t ]] || wanted=python-freethreading=${version%t}
    if [[ $name == windows-* ]]; then
        from_conda "$folder" win-64 "$wanted"
        rm -rf "${folder:?}/lib" # pip, laid out for Linux; Windows would take it for Lib
    elif [[ -x $folder/bin/pip ]]; then
        return
    elif "python$version" -c 'import ensurepip, os, sysconfig
assert os.path.exists(sysconfig.get_config_h_filename())' 2>/dev/null; then
        "python$version" -m venv "$folder"
    else
        from_conda "$folder" linux-64 "$wanted" pip
    fi
}

# Prints the folder of this Python's environment. One that is not on PATH comes from conda-forge.
python_folder() {
    local folder=$deps/python-$1
    once "$folder/created" "$1" create_python "$1" "$folder"
    printf '%s\n' "$folder"
}

# Prints a folder for PYTHONPATH, with the tools that build and rate wheels. Any Python can use them.
tools_folder() {
    local folder=$deps/wheel-tools python
    python=$(python_folder $host)/bin/python
    once "$folder/requirements" "${build_tools[*]}" \
        "$python" -m pip install --quiet --no-compile --upgrade --target "$folder" "${build_tools[@]}"
    printf '%s\n' "$folder"
}

# Prints the compiler's flags that build against the old glibc.
manylinux_flags() {
    local folder=$deps/sysroot-$glibc
    local sysroot=$folder/x86_64-conda-linux-gnu/sysroot
    once "$folder/created" $glibc from_conda "$folder" linux-64 sysroot_linux-64=$glibc
    # Debian's gcc looks in the system's folders before a sysroot's, unless -B says otherwise. Its
    # Python has a header outside its own folder.
    printf '%q ' "--sysroot=$sysroot" "-B$sysroot/usr/lib64" -idirafter /usr/include
}

# Builds start from a copy of the working tree, so that they leave nothing in it.
copy_sources() {
    mkdir "$1"
    tar -C "$root" --exclude=build --exclude='*.egg-info' --exclude=__pycache__ \
        -c runtime generated bindings/python run simulator generator/support | tar -C "$1" -x
}

declare -A job_titles=()

# start_job TITLE COMMAND... runs it in the background, with a log in the folder $work.
start_job() {
    local TIMEFORMAT='%0R s; processor: %0U s, and %0S s in the kernel'
    { time "${@:2}"; } >"${work:?}/$1.log" 2>&1 </dev/null &
    job_titles[$!]=$1
}

# Waits for them all, shows each one's log, and fails if any did.
finish_jobs() {
    local pid result status=0
    for pid in $(printf '%s\n' "${!job_titles[@]}" | sort -n); do
        result=passed
        wait "$pid" || result=FAILED status=1
        note "--- ${job_titles[$pid]}: $result"
        cat "$work/${job_titles[$pid]}.log" >&2
    done
    job_titles=()
    return $status
}

# Shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { note "$output" && return 1; }
}
