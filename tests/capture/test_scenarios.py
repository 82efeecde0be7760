"""The scenarios of `../shared/check_recording.py`: edits of one training loop, recorded for real."""

import re
import subprocess
import sys

import pytest

from tests.builders import ROOT

CHECK = ROOT.parent / "shared" / "check_recording.py"
SCENARIOS = re.findall(r"@scenario\ndef (\w+)", CHECK.read_text("utf-8")) if CHECK.exists() else ["absent"]
QUICK = {"forked_child_can_exit", "absent"}
# These need ingest and the comparisons to use the lines, graph breaks and later windows that a capture writes.
NOT_YET = re.compile("line_|sleep_|graph_break_|late_slowdown_")


def marks(name):
    not_yet = [pytest.mark.xfail(reason="not stored yet")] if NOT_YET.match(name) else []
    return [] if name in QUICK else [pytest.mark.slow, *not_yet]


@pytest.mark.parametrize("name", [pytest.param(name, marks=marks(name)) for name in SCENARIOS])
def test_a_scenario_holds(shared, name):
    done = subprocess.run([sys.executable, CHECK, name], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
