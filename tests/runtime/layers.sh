#!/usr/bin/env bash
# Usage: layers.sh OBJECT...
# Reads the symbols of the runtime's object files. Fails if a file uses one from a higher layer, or
# if any files use each other, however indirectly. The table in base/hooks.h is the only way up.
set -euo pipefail
layers='base loading deferred contexts closures objects check tracking lifecycle.c.o'

# Prints "USER DEFINER" for each symbol that one file takes from another.
uses() {
    "${NM:-nm}" --print-file-name --portability --extern-only "$@" | awk -v layers="$layers" '
        function layer(file) { sub(/\/.*/, "", file); return rank[file] }
        function complain(text) { print text > "/dev/stderr"; failed = 1 }
        BEGIN { for (i = split(layers, names); i; i--) rank[names[i]] = i }
        {
            split($0, halves, /: /)
            split(halves[2], symbol, " ")
            file = halves[1]
            sub(/.*\.dir\/(\.\/)?/, "", file)
            if (!layer(file) && !seen[file]++) complain(file " is in no layer")
            if (symbol[2] == "U") wanted[file, symbol[1]]; else definer[symbol[1]] = file
        }
        END {
            for (key in wanted) {
                split(key, use, SUBSEP)
                if (!(use[2] in definer) || use[2] == "csm_hooks") continue
                if (layer(definer[use[2]]) > layer(use[1]))
                    complain(use[1] " uses " use[2] " of " definer[use[2]] ", in a higher layer")
                print use[1], definer[use[2]]
                count++
            }
            if (!count) complain("no file uses another: are these the right objects?")
            exit failed
        }'
}

uses "$@" | tsort >/dev/null
