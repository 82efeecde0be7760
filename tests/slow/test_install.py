import subprocess
import sys

import pytest

from tests.builders import ROOT, SAMPLES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(tmp_path, way):
    def run(*words):
        return subprocess.run(
            list(map(str, words)), cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    run(sys.executable, "-m", "venv", "env")
    if way == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", ROOT)
    run("env/bin/pip", "install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))
    run("env/bin/profdb", "ingest", *SAMPLES.iterdir())
    assert "stage_2" in run("env/bin/profdb", "report", "layers", "--run", "jax")
    run("env/bin/profdb", "html", "-o", "page.html")
    assert "stage_2" in (tmp_path / "page.html").read_text("utf-8")
