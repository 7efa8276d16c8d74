#!/usr/bin/env bash
# Usage: twins.sh CUDA_MODEL CUDART_MODEL [all]
# The simulated runtime calls each function of twins.h with no conversion, so the compiler cannot
# check it. This compares the two models instead: arguments, what they point to, and the offsets
# and sizes of the fields there that the runtime does not reserve.
# With "all", no row may name a function that the release lacks,
# except those that ended with 12.x.
set -euo pipefail
command -v jq >/dev/null || { echo "skipped: there is no jq" && exit 77; }
rows=$(sed -nE 's/^SAME\((\w+)\)$/\1 \1/p; s/^TWIN\((\w+), (\w+)\)$/\1 \2/p' \
    "$(dirname "$0")/../../simulator/cudart/twins.h")

jq -nr --arg rows "$rows" --arg all "${3:-}" --slurpfile driver "$1" --slurpfile runtime "$2" '
def index: {functions: INDEX(.functions[]; .name), records: INDEX(.records[]; .name)};
# The driver has integers for the addresses that the runtime has pointers for.
def shape($model):
    if .kind == "pointer" and (.pointee.size // 0) > 0 then {to: (.pointee | shape($model))}
    elif .kind == "record" then
        {size} + ([$model.records[.record // ""].fields[]? |
            select(.name // "" | startswith("reserved") | not) | {"at \(.offset)": .type.size}] | add)
    else .size end;
def signature($model):
    {count: (.parameters | length)} +
    ([.parameters | to_entries[] | {"\(.key)": (.value.type | shape($model))}] | add);

($driver[0] | index) as $driver | ($runtime[0] | index) as $runtime |
[$rows | split("\n")[] | split(" ") | "cuda\(.[0])" as $name |
    $runtime.functions[$name] as $mine | $driver.functions["cu\(.[1])"] as $twin |
    if $mine == null then
        select($all != "" and ($name | test("_v[23]$|ThreadSynchronize") | not)) |
        "\($name): there is no such function"
    elif $twin == null then "\($name): the driver has no cu\(.[1])"
    else ($mine | signature($runtime)) as $given | ($twin | signature($driver)) as $taken |
        select($taken | contains($given) | not) |
        "\($name) takes \($given), and \($twin.name) takes \($taken)"
    end] |
if length > 0 then join("\n") + "\n" | halt_error(1) else "the twins agree" end'
