"""Runs the C compiler for setup.py: side by side, and only once for the same inputs.

It does not use setuptools' compiler, whose flags differ for each Python. Most of the package's C
does not depend on Python, and builds that share a cache folder share that work.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, Future
from pathlib import Path

from setuptools.errors import CompileError, PlatformError

Made = Future[Path]
Word = str | Path | Made


def words_of(variable: str) -> list[str]:
    return shlex.split(os.environ.get(variable, ""))


def find_compiler(names: Sequence[str]) -> list[str]:
    choices = [words_of("CC")] if words_of("CC") else [[name] for name in names]
    for command in choices:
        if shutil.which(command[0]):
            return command
    tried = ", ".join(command[0] for command in choices)
    raise PlatformError(f"found no C compiler (tried {tried}): install one, or name it in CC")


class Toolchain:
    """`inputs` maps each folder to all the files in it that a command may read. A result is named
    after their contents and its command, so a copy of the sources elsewhere finds it again."""

    def __init__(
        self, compiler: list[str], pool: Executor, cache: Path, inputs: dict[Path, list[Path]]
    ) -> None:
        self.compiler, self.pool, self.cache = compiler, pool, cache
        self.folders = sorted(map(str, inputs), key=len, reverse=True)  # one may hold another
        self.digest = hashlib.sha256(subprocess.check_output([*compiler, "--version"]))
        for folder, paths in inputs.items():
            for path in paths:
                self.digest.update(bytes(path.relative_to(folder)))
                self.digest.update(hashlib.sha256(path.read_bytes()).digest())

    def supported(self, *flags: str, given: str = "") -> list[str]:
        """Those that work. `given` is C that must compile too."""

        def works(flag: str) -> bool:
            with tempfile.TemporaryDirectory() as folder:
                command = [*self.compiler, "-shared", "-fPIC", flag, "-xc", "-", f"-o{folder}/a.so"]
                command += words_of("CFLAGS")
                probe = f"{given}\n_Thread_local int x; int f(void) {{ return x; }}".encode()
                return subprocess.run(command, input=probe, capture_output=True).returncode == 0

        return [flag for flag in flags if works(flag)]

    def compile(self, sources: Iterable[Path], *flags: Word) -> list[Made]:
        return [
            self.start(f"{source.stem}.o", [*flags, *words_of("CFLAGS"), "-c", source])
            for source in sources
        ]

    def link(self, name: str, *words: Word) -> Made:
        return self.start(name, [*words, *words_of("CFLAGS"), *words_of("LDFLAGS")])

    def start(self, name: str, words: list[Word]) -> Made:
        # The pool takes jobs in order, so those that this one waits for are running or done.
        return self.pool.submit(self.make, name, words)

    def make(self, name: str, words: list[Word]) -> Path:
        arguments = [str(word.result() if isinstance(word, Future) else word) for word in words]
        command = self.compiler + arguments
        text = "\0".join(command)
        for folder in self.folders:
            text = text.replace(folder, "")
        digest = self.digest.copy()
        digest.update(os.fsencode(text))
        result = self.cache / digest.hexdigest()[:32] / name
        if not result.exists():
            result.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=result.parent) as folder:
                if subprocess.run([*command, "-o", f"{folder}/{name}"]).returncode != 0:
                    raise CompileError(f"this command failed: {shlex.join(command)}")
                os.replace(f"{folder}/{name}", result)
        return result
