"""The manual's samples run, and pass a strict type check against the stubs."""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import run_script

MANUAL = Path(__file__).resolve().parents[3] / "docs/python.md"
SAMPLES = "\n".join(re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL))


def test_the_samples_run():
    assert run_script(SAMPLES).splitlines() == ["done", "queued"]


@pytest.mark.skipif(sys.platform != "linux", reason="cushim run is for Linux only")
def test_the_readme_shows_what_its_command_prints():
    readme = (MANUAL.parents[1] / "README.md").read_text()
    ((command, output),) = re.findall(r"^\$ (python -m cushim .*?)\n(.*?)```", readme, re.M | re.S)
    words = [sys.executable if word == "python" else word for word in shlex.split(command)]
    assert subprocess.check_output(words, stderr=subprocess.STDOUT, text=True) == output


@pytest.mark.skipif(not importlib.util.find_spec("mypy"), reason="needs mypy")
def test_the_stubs_accept_the_samples_and_refuse_a_wrong_handle(tmp_path):
    wrong = "cu.cuStreamQuery(cu.CUevent())\n"
    (tmp_path / "samples.py").write_text(SAMPLES + wrong)
    command = [sys.executable, "-m", "mypy", "--strict", "--no-silence-site-packages", "samples.py"]
    command.append(str(Path(__file__).with_name("typed_calls.py")))
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [
        line
        for line in report.splitlines()
        if re.match(r"(samples|.*typed_calls|.*/cushim/[\w/]+)\.pyi?:.*error", line)
    ]
    assert len(errors) == 1, report
    assert 'has incompatible type "CUevent"' in errors[0]
