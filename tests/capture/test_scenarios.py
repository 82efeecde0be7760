"""The scenarios of `../shared/check_recording.py`: edits of one training loop, recorded for real."""

import re
import subprocess
import sys

import pytest

from tests.builders import ROOT

CHECK = ROOT.parent / "shared" / "check_recording.py"
SCENARIOS = re.findall(r"@scenario\ndef (\w+)", CHECK.read_text("utf-8")) if CHECK.exists() else ["absent"]
# Each recording imports PyTorch anew, so all of them take minutes. The other tests cover each in less time.
QUICK = {"line_of_slow_python", "absent"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in SCENARIOS]
)
def test_a_scenario_holds(shared, name):
    done = subprocess.run([sys.executable, CHECK, name], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
