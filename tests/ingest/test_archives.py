"""An archive gives what its folder gives, or a message that names the cause."""

import gzip
import io
import random
import shutil
import tarfile
import zipfile

import pytest

import profdb
from profdb.model import limits
from tests.builders import SAMPLES, allocation_log, kineto, save, xspace

LOG = allocation_log({"a/x": 100})
TOTAL = "select sum(requested_bytes) from allocations"
NOISE = random.Random(0).randbytes(2**20 + 9)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def tarred(files, links=None):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name, each in files.items():
            data, entry = each.encode() if isinstance(each, str) else each, tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return content.getvalue()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_like_its_folder(db, samples, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "job", kind, SAMPLES, "synthetic-gpus")
    assert [db.ingest(archive)[0].status for _ in range(2)] == ["stored", "unchanged"]
    for sql in ("select * exclude (run) from op_metrics", "select * exclude (run, source) from collectives"):
        sql += " order by all"
        assert db.query(sql).rows == samples.query(sql, runs="synthetic-gpus").rows
    assert list((db.path / "_private" / "staging").iterdir()) == []


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_settings_are_read_and_other_files_passed_over(load, rows, compression):
    files = {"outputs.txt": LOG, "config.json": '{"lr": 0.1}', "__MACOSX/._outputs.txt": LOG + LOG}
    load(
        zipped(files | {"model.pt": zipped({"data.pkl": "x"}), "weights.bin": NOISE[:99]}, compression),
        "a.zip",
    )
    assert rows(f"select tags, ({TOTAL}) from runs") == [({"lr": "0.1"}, 100)]
    assert rows("from problems") == []


def test_a_large_file_made_from_a_capture_is_passed_over(load, rows):
    space = xspace.tpu_steps({"fusion.1": ("dense", 10)})
    load(zipped({"vm.xplane.pb": space, "vm.overview_page.pb": NOISE}), "a.zip")
    assert rows("from problems") == []


def test_an_archive_of_archives(load, rows):
    inner = {f"node{n}.tgz": gzip.compress(tarred({"outputs.txt": allocation_log({"x": n})})) for n in (1, 2)}
    load(zipped(inner), "all.zip")
    assert rows(TOTAL) == [(3,)]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_beside_its_files_counts_once(load, rows, pack):
    files = {"gpu_0_outputs.txt": LOG, "w.json": kineto.trace([kineto.span("aten::mm", 1, 5)])}
    load(files | {"all.zip" if pack is zipped else "all.tar": pack(files)})
    assert rows(f"select ({TOTAL}), count(*) from events") == [(100, 1)]


def test_a_run_that_was_packed_after_its_ingest_is_the_same_run(load, db, rows, tmp_path):
    load(LOG, "outputs.txt", tags={"keep": "me"})
    (tmp_path / "runs" / "run" / "outputs.txt").unlink()
    load(zipped({"outputs.txt": LOG}), "old.zip")
    assert rows(f"select tags, ({TOTAL}) from runs") == [({"keep": "me"}, 100)]


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_names_of_members_lead_nowhere_on_disk(db, rows, tmp_path, pack):
    names = ["../outputs.txt", f"{tmp_path}/absolute/outputs.txt", "windows\\outputs.txt"]
    archive = save(tmp_path / "in" / "job", pack({name: allocation_log({name: 1}) for name in names}))
    db.ingest(archive)
    assert rows(TOTAL) == [(3,)]
    assert not list(tmp_path.rglob("*outputs.txt"))


def test_links_in_a_tar_are_not_followed(load, rows, tmp_path):
    outside = save(tmp_path / "gpu_1_outputs.txt", LOG)
    links = {"latest_outputs.txt": "gpu_0_outputs.txt", "gpu_1_outputs.txt": str(outside)}
    load(tarred({"gpu_0_outputs.txt": LOG}, links), "a.tar")
    assert rows(TOTAL) == [(100,)]
    assert rows("select path, code from problems") == [("a.tar/gpu_1_outputs.txt", "dangling_link")]


@pytest.mark.parametrize("pack", [lambda content: content, gzip.compress], ids=["tar", "tgz"])
@pytest.mark.parametrize("part", [0.3, 0.9])
def test_a_cut_tar_keeps_its_whole_members_and_is_an_error(load, rows, pack, part):
    content = pack(tarred({"outputs.txt": LOG, "weights.bin": NOISE[:200_000], "z_outputs.txt": LOG + LOG}))
    with pytest.raises(profdb.IngestError, match=r"a\.tar is cut short"):
        load(content[: int(len(content) * part)], "a.tar")
    assert rows(f"select errors, ({TOTAL}) from runs") == [(1, 100)]


def test_a_cut_tar_is_reported_as_such_by_a_worker_process(load):
    content = tarred({"outputs.txt": LOG, "weights.bin": NOISE[:200_000]})
    with pytest.raises(profdb.IngestError, match=r"^\S*a\.tar is cut short[^\n]*$"):
        load(content[:100_000], "a.tar", jobs=2)


def test_a_cut_zip_and_a_damaged_member(load, rows):
    content = zipped({"gpu_0_outputs.txt": LOG, "gpu_1_outputs.txt": allocation_log({"y": 777})}, 0)
    with pytest.raises(profdb.IngestError, match=r"a\.zip is cut short or damaged"):
        load(content[:-30], "a.zip")
    with pytest.raises(profdb.IngestError, match=r"gpu_1_outputs\.txt is damaged"):
        load(content.replace(b"777", b"778"), "a.zip")
    assert rows(TOTAL) == [(100,)]


@pytest.mark.parametrize(
    ("limit", "content", "says"),
    [
        ({"ARCHIVE_MEMBERS": 2}, zipped(dict.fromkeys("abc", LOG)), "more than 2 files"),
        ({"ARCHIVE_BYTES": 1000}, zipped({"outputs.txt": LOG * 100_000}), "200 times its size"),
        ({"ARCHIVE_DEPTH": 1}, zipped({"b.zip": zipped({"outputs.txt": LOG})}), "nested more than 1 deep"),
    ],
    ids=["members", "bytes", "depth"],
)
def test_an_archive_past_a_limit_is_refused(load, db, monkeypatch, limit, content, says):
    monkeypatch.setattr(limits, *limit.copy().popitem())
    with pytest.raises(profdb.IngestError, match=says):
        load(content, "a.zip")
    assert len(db.runs()) == 0


@pytest.mark.parametrize("start", [b"\x28\xb5\x2f\xfd", b"\x1f\x8b\x08", b"BZh9", b"\xfd7zXZ\0"])
def test_damaged_compressed_data_costs_only_its_own_run(cli, db, tmp_path, start):
    bad = save(tmp_path / "bad.json.zst", start + bytes(range(256)) * 8)
    done = cli("ingest", save(tmp_path / "a", LOG), bad, save(tmp_path / "z", LOG))
    assert (done.status, db.runs().column("run")) == (2, ["a", "z"])
    assert "bad.json.zst has damaged compressed data" in done.err
