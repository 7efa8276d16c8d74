# shellcheck shell=bash
# What the scripts here share. CUSHIM is the generator, CC is mingw-w64's compiler.

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/common.sh
source "$here/../../scripts/common.sh"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
strict=(-Wall -Wextra -Wpedantic -Wno-misleading-indentation -Werror -I "$root/runtime/include")

skip() {
    echo "skipped: $*"
    exit 77
}

# Prints the bundled specs that name a DLL.
windows_specs() {
    grep -l '^  "windows"' "$root"/specs/*.json | xargs -n 1 basename -s .json
}

generate() {
    "$CUSHIM" generate "$@" 2>"$work/log" || die "$(<"$work/log")"
}

clang=$(command -v clang-14 || command -v clang) || skip "there is no clang"
as_msvc=("$clang" --target=x86_64-pc-windows-msvc -fms-compatibility-version=19.40)
mingw_headers=$("$CC" -E -include windows.h -M -x c /dev/null | grep -o '[^ ]*/windows\.h' | uniq)
with_headers=("${as_msvc[@]}" -std=c11 -idirafter "${mingw_headers%/*}" -fno-caret-diagnostics)
"${with_headers[@]}" -w -x c-header "$here/msvc_prelude.h" -o "$work/prelude.pch"

msvc() {
    "${with_headers[@]}" "${strict[@]}" -Wvla -fsyntax-only -include-pch "$work/prelude.pch" "$@"
}

mingw() {
    "$CC" -std=c11 "${strict[@]}" "$@"
}
