#!/usr/bin/env bash
# Checks that each relative link of the manual leads to a file and its anchor to a heading, and that
# the README links to every page.
set -euo pipefail
cd "$(dirname "$0")/../.."
status=0

complain() {
    echo "$*"
    status=1
}

# Prints a page with its samples blanked, so that line numbers still hold.
prose() {
    awk '/^ *```/ { fenced = !fenced } { print fenced ? "" : $0 }' "$1"
}

# GitHub's rule for making an anchor of a heading.
anchors() {
    prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/[^[:alnum:] _-]//g; y/ /-/; s/.*/\L&/; p }'
}

for page in README.md docs/*.md; do
    while IFS=: read -r line link; do
        path=${link%%#*} target=$page
        [[ -z $path ]] || target=$(dirname "$page")/$path
        if [[ ! -e $target ]]; then
            complain "$page:$line: $link leads to no file"
        elif [[ $link == *#* ]] && ! grep -qxF -- "${link#*#}" <(anchors "$target"); then
            complain "$page:$line: $link leads to no heading"
        fi
    done < <(prose "$page" | grep -noE '\]\([^):]+\)' | tr -d ']()')
done

for page in docs/*.md; do
    grep -qF "]($page" README.md || complain "README.md does not link to $page"
done
exit $status
