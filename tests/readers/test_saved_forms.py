"""A file as users really save it gives the clean file's rows."""

import gzip

import pytest

from tests.builders import SAMPLES

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "in a log": lambda text: f"Starting job\nstep 1, loss 2.3\n{text}\nDone.\n".encode(),
}
TEXTS = [
    "allocation-log/cpu_0_outputs.txt",
    "tfprof/scopes.txt",
    "step-stats/timeline.json",
    "synthetic-gpus/rank0.pt.trace.json",
    "synthetic-op-profile/op_profile.json",
    "synthetic-tpu-stats/tf_op_stats.json",
]


@pytest.mark.parametrize("sample", TEXTS)
def test_saved_forms_give_the_same_rows(load, db, sample):
    text, name = (SAMPLES / sample).read_text(), sample.partition("/")[2]
    load(text, name, "clean")
    for form, saved in FORMS.items():
        load(saved(text), f"step=7/[a b]/{name}", form)
    sql = """select list((op, self_time_ps, requested_bytes) order by op, self_time_ps, requested_bytes)
        from op_costs group by run"""
    clean, *others = db.query(sql).rows
    assert others == [clean] * len(FORMS)
