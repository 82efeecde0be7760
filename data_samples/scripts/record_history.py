"""Record twelve nights of `tiny_lm.py`, each at a commit of its own: record_history.py FOLDER."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = Path(__file__).with_name("tiny_lm.py").read_text()
FIRST_WIDE_NIGHT, PROFILED_STEPS = 9, 6
# With these, glibc keeps freed memory. Otherwise ops pay for fresh pages at random.
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def record(night, project, folder):
    def run(*words):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(words, cwd=project, env=os.environ | KEPT_MEMORY | {"PATH": path}, check=True)

    widths = "256, 768, 256" if night >= FIRST_WIDE_NIGHT else "256, 256, 256"
    subject = "Widen the second feed-forward layer" if night == FIRST_WIDE_NIGHT else f"Build {night}"
    (project / "tiny_lm.py").write_text(SCRIPT.replace("256, 256, 256", widths))
    run("git", "add", "tiny_lm.py")
    run("git", "-c", "user.name=profdb", "-c", "user.email=", "commit", "--allow-empty", "-m", subject)
    options = ["--steps", str(PROFILED_STEPS), "--keep", folder, "--store", project.with_name("store")]
    run("profdb", "record", "--run", folder.name, *options, "--", "python", "tiny_lm.py")
    config = {"model": "tiny-lm", "ffn_widths": widths.replace(", ", "-")}
    (folder / "config.json").write_text(json.dumps(config) + "\n")


def remove_paths(folder):
    """The samples say nothing of this machine's folders."""
    trace_file, window_file = folder / "rank0.pt.trace.json.gz", folder / "rank0.window.json"
    trace = json.loads(gzip.decompress(trace_file.read_bytes())) | {"traceName": trace_file.stem}
    trace_file.write_bytes(gzip.compress(json.dumps(trace).encode(), mtime=0))
    window = json.loads(window_file.read_text())
    for file in window["files"]:
        file["path"] = file["file"]
    window_file.write_text(json.dumps(window) + "\n")


with tempfile.TemporaryDirectory() as scratch:
    subprocess.run(["git", "init", "--initial-branch=main", Path(scratch, "project")], check=True)
    for night in range(1, 13):
        folder = Path(sys.argv[1]).resolve() / f"night-{night:02}"
        record(night, Path(scratch, "project"), folder)
        remove_paths(folder)
