"""python -m cushim run [OPTION]... PROGRAM [ARGUMENT]..."""

import os
import signal
import sys
from pathlib import Path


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
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(command, [command, *words[1:]])
    except OSError as error:
        print(f"cushim: error: cannot start {command}: {error.strerror}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
