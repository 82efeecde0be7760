"""A file as users really save it gives the clean file's rows."""

import csv
import gzip
import io

import pytest

from tests.builders import OTHER_TOOLS, SAMPLES, save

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


def prefixed(prefix):
    return lambda text: "".join(
        prefix(at) + line for at, line in enumerate(text.splitlines(keepends=True))
    ).encode()


def separated(separator):
    def saved(text):
        written = io.StringIO()
        csv.writer(written, delimiter=separator).writerows(csv.reader(io.StringIO(text)))
        return written.getvalue().encode()

    return saved


PREFIXES = {
    "logger": prefixed(lambda at: f"2026-03-01 10:00:{at % 60:02},{7 * at % 1000:03} INFO train: "),
    "srun": prefixed(lambda at: " 0: "),
    "colour": prefixed(lambda at: "\x1b[36m(worker pid=77)\x1b[0m "),
}
SEPARATORS = {"semicolon": separated(";"), "tab": separated("\t"), "bar": separated("|")}


@pytest.mark.parametrize(
    ("pattern", "more_forms"),
    [
        ("key-averages/*", PREFIXES),
        ("*nsys-stats/*", PREFIXES),
        ("*nsys-stats-csv/*", PREFIXES | SEPARATORS),
        ("*rocprof-csv/*", PREFIXES | SEPARATORS),
        ("*rocprof-json/*", {}),
        ("xla-dump/*.txt", PREFIXES),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_tools_text_gives_the_same_rows(db, tmp_path, pattern, more_forms):
    forms = {"clean": str.encode} | FORMS | more_forms
    for form, saved in forms.items():
        for path in OTHER_TOOLS.glob(pattern):
            save(tmp_path / "runs" / form / path.name, saved(path.read_text()))
    db.ingest(tmp_path / "runs" / "*", jobs=1)
    sql = "select run, list_sort(list((op, layer, self_time_ps, requested_bytes))) from op_costs group by run"
    found = dict(db.query(sql).rows)
    assert found == dict.fromkeys(forms, found["clean"])
