#!/usr/bin/env bash
# Usage: environment.sh PROGRAM... Checks each variable's effect, and that a bad value is refused.
set -euo pipefail
ulimit -c 0
program=("$@")

expect() {
    local wanted=$1 output
    shift
    output=$(env "$@" "${program[@]}" 2>&1) || true
    [[ $output == *"$wanted"* ]] || { echo "with $*: wanted '$wanted', got '$output'" && exit 1; }
}

expect 'devices 1, cuMemAlloc found, calls 5' CUSHIM_SIM_HIDE=
expect 'version 12000, devices 4' CUSHIM_SIM_DRIVER_VERSION=12000 CUSHIM_SIM_DEVICES=4
expect '64 MiB' CUSHIM_SIM_DEVICE_MIB=64
expect 'it must be a number above 0' CUSHIM_SIM_DEVICE_MIB=0
expect 'it must be 0 or 1' CUSHIM_SIM_ABORT_ON_USE_AFTER_FREE=2
expect 'init 100 100' CUSHIM_SIM_DEVICES=0
expect 'cuMemAlloc hidden' CUSHIM_SIM_HIDE=cuMemFree,cuMemAlloc
expect 'init 0 999' CUSHIM_SIM_FAIL=cuInit:2:999
expect 'init 2 3' CUSHIM_SIM_FAIL=cuInit:1:2,cuInit:2:3
expect "CUSHIM_SIM_DEVICES is 'two'; it must be a number" CUSHIM_SIM_DEVICES=two
expect "CUSHIM_SIM_HIDE is 'cuNothing'" CUSHIM_SIM_HIDE=cuNothing
expect 'it must be FUNCTION:NTH:STATUS' CUSHIM_SIM_FAIL=cuInit:1
expect 'it must be 0 or 1' CUSHIM_SIM_UNREGISTER_WAITS=2
