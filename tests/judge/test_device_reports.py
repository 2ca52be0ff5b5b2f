"""Reading what a GPU's tools, and a script that ran on one, have to say."""

import pytest

from passlab.judge.device.gpu import read_sanitizer
from passlab.judge.device.live import ScriptRun
from passlab.model.capture import Capture, Frame, Stop
from passlab.model.launch import Location
from passlab.model.obstacles import BadAccess

pytestmark = pytest.mark.quick
SANITIZER = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 16 bytes
=========     at double_rows+0x130 in case.py:11
=========     by thread (0,0,0) in block (1,0,0)
========= ERROR SUMMARY: 1 error
"""


@pytest.mark.parametrize("named", ['"/my work/case.py"', '"/my work" "case.py"'])
def test_the_sanitizers_file_gets_its_folder_from_the_ptx(named):
    ptx = f'.file 1 "/other/showcase.py"\n.file 2 {named}\n'
    access = BadAccess("Invalid __global__ read of size 16 bytes", Location("/my work/case.py", 11))
    assert read_sanitizer(SANITIZER, ptx) == access
    assert read_sanitizer("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n", ptx) is None


def stop(line, exception="AssertionError", **how):
    return Stop(exception, "", (Frame(Location("case.py", line), "<module>", ""),), **{"deliberate": True, **how})


CHECKS = {"case.py:5": ("first:out",), "case.py:6": ("second:out",), "": ("first:out", "second:out")}


def ended(end, dry_stop=None):
    run = ScriptRun(ran=["one", "two"])
    run.note_end(end, Capture((), dry_stop, CHECKS), {"first": "one", "second": "two"})
    return run


def test_a_run_to_the_end_passes_every_check():
    run = ended(None)
    assert run.passed and run.checked == {"one": {"out"}, "two": {"out"}}


@pytest.mark.parametrize("dry_stop", [None, stop(6, by_check=True), stop(9, "ValueError")])
def test_a_failing_check_points_at_what_it_read(dry_stop):
    run = ended(stop(6), dry_stop)
    assert (run.passed, run.failed_check, run.checked) == (False, stop(6), {"two": {"out"}})


@pytest.mark.parametrize(
    ("end", "dry_stop"),
    [(stop(6, "KeyError", deliberate=False), None), (stop(7), stop(7)), (stop(7, "ValueError"), stop(9))],
)
def test_any_other_error_is_no_failing_check_and_no_pass(end, dry_stop):
    run = ended(end, dry_stop)
    assert (run.passed, run.failed_check, run.cut_short) == (False, None, end)
