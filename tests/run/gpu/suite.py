"""Real programs under `cushim run`: the correct ones are left alone, and faults are explained."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from machine import HERE, ON_SIMULATOR, RUN, has_gpu, tool, what_is_missing

REPORTED = 97


def program(name):
    return [sys.executable, str(HERE / "programs.py"), name]


def execute(command, text=""):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=300
    )


def checked(command, *options, text=""):
    return execute(
        [*RUN, f"--error-exitcode={REPORTED}", *options, "--", *command], text
    )


def needs(*modules):
    reason = what_is_missing(*modules)
    return unittest.skipIf(reason, reason)


needs_driver = unittest.skipUnless(ON_SIMULATOR or has_gpu(), "there is no GPU")


class CorrectPrograms(unittest.TestCase):
    def compare(self, command, most_notes=0):
        plain = execute(command)
        self.assertEqual(plain.returncode, 0, plain.stderr)
        self.assertTrue(plain.stdout)
        with tempfile.NamedTemporaryFile("r") as trace:
            for options in ([], ["--check=sync", f"--trace={trace.name}"]):
                result = checked(command, *options)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertEqual(result.stdout, plain.stdout)
                self.assertLessEqual(
                    result.stderr.count("cushim: "), most_notes, result.stderr
                )
            self.assertTrue(
                any("Launch" in line.split("(")[0] for line in trace), "none was seen"
            )

    @needs("torch")
    def test_torch_training(self):
        self.compare(program("torch_training"))

    @needs("torch")
    def test_torch_graphs(self):
        self.compare(program("torch_graphs"))

    @needs("torch", "triton")
    def test_torch_compile(self):
        self.compare(program("torch_compile"))

    @needs("torch")
    def test_torch_workers(self):
        self.compare(program("torch_workers"))

    @needs("torch")
    def test_torch_recovers_from_out_of_memory(self):
        self.compare(program("torch_out_of_memory"), most_notes=2)

    @needs("cupy")
    def test_cupy_fft(self):
        self.compare(program("cupy_fft"))

    @needs("cupy")
    def test_cupy_threads(self):
        self.compare(program("cupy_threads"))

    @needs("jax")
    def test_jax(self):
        self.compare(program("jax_steps"))

    @needs("torch", "triton")
    def test_triton(self):
        self.compare(program("triton_kernel"))

    @needs()
    @unittest.skipUnless(tool("nvcc"), "there is no nvcc")
    def test_nvcc_program(self):
        libraries = Path(tool("nvcc")).resolve().parents[1] / "lib64"
        for flags in (
            ["-cudart=static"],
            ["-cudart=static", "-default-stream=per-thread"],
            ["-cudart=shared", f"-Xlinker=-rpath={libraries}"],
        ):
            with self.subTest(flags), tempfile.TemporaryDirectory() as folder:
                output, source = f"{folder}/program", HERE / "program.cu"
                built = execute(
                    [tool("nvcc"), "-arch=native", *flags, source, "-o", output]
                )
                self.assertEqual(built.returncode, 0, built.stderr)
                self.compare([output])

    @needs_driver
    def test_every_lookup_leads_to_the_forwarder(self):
        model = json.loads(
            (HERE.parents[2] / "generated/c/cushim_cuda.json").read_text()
        )
        names = [function["name"] for function in model["functions"]]
        text = " ".join([str(model["version"]), *names])
        result = checked(program("unseen_lookups"), text=text)
        self.assertEqual(result.returncode, 0, result.stderr)
        unseen = {line.split()[0] for line in result.stdout.splitlines()}
        self.assertEqual(unseen, {"cuGetExportTable"})


class Faults(unittest.TestCase):
    def explains(self, name, options, *patterns):
        result = checked(program(name), *options)
        self.assertEqual(result.returncode, REPORTED, result.stderr)
        report = result.stderr[result.stderr.index("cushim: ") :].split("Traceback")[0]
        for pattern in patterns:
            self.assertRegex(report, pattern)

    def names_kernel(self, name, status, kernel):
        self.explains(name, [], status, "only surfaced", f" of .*({kernel})")
        options = ["--check=sync", "--stacks"]
        line = r"programs\.py:\d+"
        self.explains(
            name, options, status, "this launch .*faulted", f" of .*({kernel})", line
        )

    @needs("cupy")
    def test_cupy_out_of_bounds(self):
        self.names_kernel(
            "cupy_out_of_bounds", "CUDA_ERROR_ILLEGAL_ADDRESS", "read_far"
        )

    @needs("cupy")
    def test_cupy_misaligned(self):
        self.names_kernel(
            "cupy_misaligned", "CUDA_ERROR_MISALIGNED_ADDRESS", "read_odd"
        )

    @needs("torch")
    def test_torch_index_assertion(self):
        self.names_kernel("torch_bad_index", "CUDA_ERROR_ASSERT", "index|gather")

    @needs_driver
    def test_destroyed_context_on_a_pool_thread(self):
        self.explains(
            "destroyed_context",
            [],
            "cuCtxSetCurrent refused .* destroyed by cuCtxDestroy",
        )

    @needs_driver
    def test_copy_that_straddles_a_registration(self):
        self.explains(
            "straddling_copy", [], "overruns registered memory .* by 104 bytes"
        )


if __name__ == "__main__":
    outcome = unittest.main(verbosity=2, exit=False).result
    if not outcome.wasSuccessful():
        sys.exit(1)
    sys.exit(77 if len(outcome.skipped) == outcome.testsRun else 0)
