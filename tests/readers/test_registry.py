"""A format from another package, as `docs/developing.md` shows it."""

import json
import os
import re

from tests.builders import ROOT, save
from tests.conftest import command


def installed(tmp_path, code):
    save(tmp_path / "site" / "op_times.py", code)
    about = tmp_path / "site" / "op_times-1.dist-info"
    save(about / "METADATA", "Metadata-Version: 2.1\nName: op-times\nVersion: 1\n")
    save(about / "entry_points.txt", "[profdb.readers]\nop-times = op_times:READERS\n")
    return os.environ | {"PYTHONPATH": f"{ROOT}:{tmp_path / 'site'}"}


def test_the_manuals_reader_works_as_a_plug_in(db, rows, tmp_path):
    manual = (ROOT / "docs" / "developing.md").read_text("utf-8")
    env = installed(tmp_path, re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    run = save(tmp_path / "r1" / "times.txt", "op,microseconds\r\nencoder/dense/MatMul,12\r\n").parent
    assert command(db.path, "ingest", run, env=env).status == 0
    assert rows("select op, layer, self_time_ps from op_metrics") == [
        ("encoder/dense/MatMul", "encoder/dense", 12 * 10**6)
    ]
    listed = json.loads(command(db.path, "formats", "-f", "json", env=env).out)
    assert {"op-times", "xspace"} <= {row["format"] for row in listed}


def test_a_broken_plug_in_is_named(db, tmp_path):
    done = command(db.path, "formats", env=installed(tmp_path, "import absent_package"))
    assert (done.status, "op_times:READERS" in done.err) == (2, True)
