#!/usr/bin/env bash
# Usage: own-library.sh BUILD
# From `cushim init` to a program that finds its DLL beside it, for a header whose layouts are not
# those of Linux.

# shellcheck source=tests/windows/common.sh
source "$(dirname "$0")/common.sh"
wine=("$root/scripts/wine" "$(realpath "$1")")
case=$here/cases/ledger
cd "$work"

"$CUSHIM" init ledger.h -I "$case" --library libledger.so.1 --dll 'ledger*.dll' >ledger.json
generate ledger.json -I "$case" -o flat --standalone
generate ledger.json -I "$case" -o shims
msvc flat/cushim_ledger.c
msvc -I "$case" shims/*.c

echo "A layout that both systems share is still asserted."
mkdir other
sed 's/size_t count;/size_t count, more;/' "$case/ledger.h" >other/ledger.h
! msvc -I other shims/cushim_ledger.c 2>errors || die "a header with another layout fits"
grep -q 'ledger_totals differs' errors

mkdir Prográmm
mingw -shared "$case/ledger.c" -o Prográmm/ledger1.dll
mingw -O2 -I flat "$case/main.c" flat/*.c -o Prográmm/flat.exe
mingw -DUNCHANGED -I "$case" "$case/main.c" shims/*.c "${wine[1]}/bin/cushim.dll" -o Prográmm/dropin.exe
for program in flat dropin; do
    "${wine[@]}" "Prográmm/$program.exe" || die "$program.exe gave the wrong sum"
done

echo "The working folder does not count."
mv Prográmm/ledger1.dll .
! "${wine[@]}" Prográmm/flat.exe || die "the DLL was found in the working folder"
