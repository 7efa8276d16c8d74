"""python -m cushim run [OPTION]... PROGRAM [ARGUMENT]..."""

import contextlib
import os
import signal
import sys
from pathlib import Path


def callers_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE if it starts in the C locale (PEP 538). Linux keeps what was given."""
    environment = dict(os.environb)
    with contextlib.suppress(OSError):
        given = Path("/proc/self/environ").read_bytes().split(b"\0")
        environment.pop(b"LC_CTYPE", None)
        for entry in given:
            name, _, value = entry.partition(b"=")
            if name == b"LC_CTYPE":
                environment.setdefault(name, value)
    return environment


def main(words: list[str]) -> int:
    command = str(Path(__file__).with_name("_run") / "cushim-run")
    if words[:1] != ["run"]:
        wants_help = words[:1] in (["-h"], ["--help"])
        print(
            f"Usage: {__doc__}\n\nThe package has only this command; `run --help` describes it.",
            file=sys.stdout if wants_help else sys.stderr,
        )
        return 0 if wants_help else 2
    if sys.platform != "linux":
        print("cushim: error: run is for Linux only", file=sys.stderr)
        return 2
    # Python ignores these, and the program would inherit that. What they were before is lost.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(command, [command, *words[1:]], callers_environment())
    except OSError as error:
        print(f"cushim: error: cannot start {command}: {error.strerror}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
