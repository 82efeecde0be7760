"""rocprofv3's three formats, which the samples give for one capture."""

import csv
import io

import pytest

import profdb
from tests.builders import OTHER_TOOLS

DATABASE, JSON, CSV = (
    next(OTHER_TOOLS.glob(f"*{kind}/*")) for kind in ("rocpd", "rocprof-json", "rocprof-csv")
)
KERNELS = """select category, sum(occurrences), sum(self_time_ps) // 1000000 from op_metrics
    where side = 'device' group by all order by 3"""
EXPECTED = [("elementwise", 3, 150), ("communication", 3, 600), ("matmul", 6, 1350)]


@pytest.mark.parametrize("paths", [[DATABASE], [JSON], [CSV], [DATABASE, JSON, CSV], [JSON, CSV]], ids=str)
def test_each_format_gives_the_kernels_and_together_they_count_once(load, rows, paths):
    load({path.name: path.read_bytes() for path in paths})
    assert rows(KERNELS) == EXPECTED


@pytest.mark.parametrize("path", [DATABASE, JSON], ids=["rocpd", "json"])
def test_calls_and_ranges_give_launches_steps_and_layers(load, rows, path):
    load(path.read_bytes(), path.name)
    assert rows("select device_type, steps from runs") == [("AMD Instinct MI300X", 3)]
    assert rows("select count(*), min(call), count(layer) from launches") == [(12, "hipLaunchKernel", 6)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (DATABASE.name, DATABASE.read_bytes()[:6000], "damaged or cut"),
        (JSON.name, JSON.read_bytes()[:3000], "damaged or cut"),
        (CSV.name, CSV.read_text().replace(",1150000,", ",1.15E+06,"), "spreadsheet"),
    ],
    ids=["rocpd", "json", "csv"],
)
def test_a_damaged_file_is_refused_with_its_cause(load, name, content, cause):
    with pytest.raises(profdb.IngestError, match=cause):
        load(content, name)


@pytest.mark.parametrize("order", [(7, 6, 5, 4, 3, 2, 1, 0), (6, 4, 2, 7, 1)], ids=["reversed", "fewer"])
def test_a_csv_is_read_by_its_header(load, rows, order):
    with io.StringIO() as text:
        csv.writer(text).writerows(
            [row[at] for at in order] for row in csv.reader(CSV.read_text().splitlines())
        )
        load(text.getvalue(), "kernels.csv")
    assert rows(KERNELS) == EXPECTED
