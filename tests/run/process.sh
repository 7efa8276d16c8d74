#!/usr/bin/env bash
# Arguments, streams, signals and the exit status pass through; and the options' errors.
# shellcheck disable=SC2016 # the inner shells expand them

# shellcheck source=tests/run/common.sh
source "$(dirname "$0")/common.sh"

mkfifo never
for options in --check=1 --error-exitcode=9; do
    run 0 $options -- printf '[%s]' 'a b' '' --help --sim
    prints '[a b][][--help][--sim]'
    run 7 $options sh -c 'cat; echo error >&2; cat <&3; exit 7' <<<input 3<<<third
    prints $'input\nthird'
    has err '^error$'
    run 127 $options no-such-program
    has err 'cannot run no-such-program'
    run 126 $options "$work"

    # A death by a signal is one for the caller too, which xargs tells from any exit status.
    expect 125 xargs "$RUN" --sim $options sh -c 'kill -TERM $$' </dev/null

    for signal in TERM HUP USR1; do
        mkfifo ready
        "$RUN" --sim $options bash -c "trap 'exit 5' $signal; echo >ready; while :; do read -rt 0.05 <>never; done" &
        read -r <ready
        kill -$signal $!
        expect 5 wait $!
        rm ready
    done

    expect 0 signaller "$RUN" --sim $options signaller

    facts=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
    (
        trap '' PIPE CHLD
        exec "$RUN" --sim $options "${facts[@]}"
    ) >out
    prints "$(trap '' PIPE CHLD && exec "${facts[@]}")"
    run 0 $options ls /proc/self/fd
    prints "$(ls /proc/self/fd)"

    # The reader of a pipe that the program closes sees the end while the program still runs.
    mkfifo closed go
    "$RUN" --sim $options sh -c 'exec >&- 3>&- 9>&-; read -r _ <go' >closed 3>&1 9>&1 &
    status=0
    timeout 20 cat closed || status=$?
    echo >go
    expect 0 wait $!
    expect 0 test $status = 0
    rm closed go
done

# Only one process answers to cushim's name, so that pkill's signal is not taken for the group's.
run 0 --error-exitcode 9 sh -c 'grep -ls "^PPid:.$PPID$" /proc/[0-9]*/status | while read -r file; do
    cat "${file%/*}/comm"; head -c 7 "${file%/*}/cmdline" | tr "\0" " "; echo; done'
has out '^witness$' 2

run 0 --error-exitcode 9 --leaks subject work
run 9 --error-exitcode 9 subject free-twice
reports 'cuMemFree refused'
run 9 --error-exitcode 9 subject fork daemon free-twice die
run 9 --error-exitcode 9 subject free-twice die
has err 'subject ended by signal 9'
run 9 --error-exitcode 9 sh -c '"$0" --error-exitcode 8 subject free-twice 2>&-; echo $?' "$RUN"
has out '^8$'
CUSHIM_REPORT_FILE=/dev/fd/7 run 9 --error-exitcode 9 subject free-twice 7>outer
has outer 'cuMemFree refused'

# Another user can add a report, but only by a name that is hidden from all but the program.
run 0 --error-exitcode 9 sh -c 'stat -c %a "${CUSHIM_REPORT_FILE%/*}" "$CUSHIM_REPORT_FILE"'
prints $'711\n622'
chmod 711 "$work"
if setpriv --reuid 65534 --regid 65534 --clear-groups test -x "$work" 2>err; then
    run 9 --error-exitcode 9 subject fork nobody free-twice die
    reports 'cuMemFree refused'
else
    echo "skipped a report from another user: it takes root, setpriv and a TMPDIR that is open to all"
fi
[[ -z $(find . -name 'reports-*') ]] || fail "a file of reports is left"

# A folder that others could have written to is passed over.
mkdir -p open/cushim-run-"$(id -u)"
chmod 777 open/*
TMPDIR=$work/open run 0 sh -c 'echo "$LD_LIBRARY_PATH"'
has out "^$work" 0

refuses() {
    expect 2 "$RUN" "${@:2}"
    has err "$1"
    [[ ! -e ran ]] || fail "the program ran"
}
refuses 'needs a PROGRAM' --sim
refuses 'no option --stack; did you mean "--stacks"' --stack touch ran
refuses 'takes 0, 1 or sync, not "2"' --check 2 touch ran
refuses '--trace needs a value' --trace --sim touch ran
refuses '--sim takes no value' --sim=1 touch ran
refuses 'more than once' --check 1 --check 0 touch ran
refuses 'from 1 to 255, not "256"' --error-exitcode 256 touch ran
for option in --error-exitcode=9 --stacks --leaks; do
    refuses "${option%=*} needs reports, and --check 0" --sim --check 0 $option touch ran
done
refuses "an outer run's --check 0" --sim --check 0 "$RUN" --error-exitcode 9 touch ran
refuses 'cannot write the trace to no/trace: No such file' --sim --trace no/trace touch ran
refuses 'output goes to that file' --sim --trace /dev/stdout touch ran
refuses 'takes FUNCTION:N:STATUS' --fail cuInit:1 touch ran
refuses '"cuMemAloc" .*did you mean "cuMemAlloc"' --fail cuMemAloc:1:2 touch ran
refuses '"-1" is no such number' --fail cuInit:-1:2 touch ran
refuses 'did you mean "CUDA_ERROR_OUT_OF_MEMORY"' --fail cuInit:1:CUDA_ERROR_OUT_OF_MEMROY touch ran
refuses 'did you mean "CUDA_ERROR_OUT_OF_MEMORY"' --fail cuInit:1:out_of_memory touch ran
refuses 'that is an error' --fail cuInit:1:CUDA_SUCCESS touch ran

expect 0 "$CUSHIM" run --sim echo --help -h
prints '--help -h'
expect 0 "$CUSHIM" run --help
has out '^Usage: cushim run '
