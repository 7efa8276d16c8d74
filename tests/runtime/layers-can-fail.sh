#!/usr/bin/env bash
# Usage: layers-can-fail.sh CC
# Shows layers.sh a sound runtime in miniature, and one with each fault that it must find.
set -euo pipefail
cc=$1 here=$(cd "$(dirname "$0")" && pwd) work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# object FOLDER/NAME USED: an object file that defines NAME and calls USED.
object() {
    mkdir -p "$work/x.dir/${1%/*}"
    echo "void $2(void); void ${1#*/}(void) { $2(); }" | "$cc" -xc -c -o "$work/x.dir/$1.c.o" -
}

check() {
    "$here/layers.sh" "$work"/x.dir/*/*.o
}

refuses() {
    if check 2>"$work/errors" || ! grep -q "$1" "$work/errors"; then
        echo "layers.sh did not say '$1'" >&2
        exit 1
    fi
}

object base/a elsewhere
object objects/b a
object objects/c b
object objects/d c
object check/e elsewhere
check

object objects/b d
refuses loop
object objects/b e
refuses 'objects/b.c.o uses e of check/e.c.o, in a higher layer'
object objects/b a
object stray/f a
refuses 'stray/f.c.o is in no layer'
