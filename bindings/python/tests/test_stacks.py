"""With CUSHIM_STACKS, check mode's reports name the Python lines."""

from support import WITH_CONTEXT, run_script

PROGRAM = """
import tempfile
errors = tempfile.TemporaryFile()
os.dup2(errors.fileno(), 2)
source = '''
def make():
    return ok(cu.cuMemAlloc(64))
kept, freed = make(), make()
ok(cu.cuMemFree(freed))
cu.cuMemFree(freed)
'''
exec(compile(source, "user.py", "exec"))
cushim.report_live()
errors.seek(0)
print(errors.read().decode())
"""


def test_reports_name_the_lines():
    text = run_script(WITH_CONTEXT, PROGRAM, CUSHIM_CHECK="1", CUSHIM_STACKS="1")
    refusal, live = text.split("cushim: still live: ")
    assert "created at\n    user.py:3 in make\n" in refusal
    assert "destroyed at\n    user.py:5 in <module>\n" in refusal
    assert "called at\n    user.py:6 in <module>\n" in refusal
    assert "64 bytes\n    created at\n      user.py:3 in make\n" in live
