"""Tags from trackers' folders. `tests/capture/test_frameworks.py` has the libraries write real ones."""

import json
import random
import shutil
import struct

import pytest

from tests.builders import allocation_log, kineto, save

RUN = "5c" * 16


def field(number, content):
    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)

    content = content.encode() if isinstance(content, str) else content
    return varint(number << 3 | 2) + varint(len(content)) + content


def wandb_log(**settings):
    config = b"".join(
        field(1, field(1, key) + field(16, json.dumps(value))) for key, value in settings.items()
    )
    record = field(17, field(1, "ab12") + field(2, "team") + field(3, "demo") + field(4, config))
    return b":W&B\xe1\xbe\0" + struct.pack("<IHB", 0, len(record), 1) + record


FOLDER = {
    "outputs.txt": allocation_log({"a": 1}),
    ".hydra/config.yaml": "model:\n  width: 768\n",
    "wandb/run-20260102_030405-old/run-old.wandb": wandb_log(lr=1),
    "wandb/offline-run-20260103_030405-ab12/run-ab12.wandb": wandb_log(lr=0.5, data={"rows": 8}, api_key="k"),
    "wandb/offline-run-20260103_030405-ab12/files/requirements.txt": "six==1.0\ntorch==2.13.0\n",
    f"mlruns/7/{RUN}/meta.yaml": f"experiment_id: '7'\nrun_id: {RUN}\nrun_name: owl\n",
    f"mlruns/7/{RUN}/params/optimizer/beta": "0.9",
    f"mlruns/7/{RUN}/tags/mlflow.source.git.commit": "abc",
}
TAGS = {
    **{"model.width": "768", "lr": "0.5", "data.rows": "8", "optimizer/beta": "0.9", "git.commit": "abc"},
    **{"version.torch": "2.13.0", "wandb.run": "ab12", "wandb.url": "https://wandb.ai/team/demo/runs/ab12"},
    **{
        "mlflow.run": RUN,
        "mlflow.name": "owl",
        "mlflow.url": f"http://localhost:5000/#/experiments/7/runs/{RUN}",
    },
}


def test_a_folder_and_its_archive_give_the_same_tags(load, db, tmp_path):
    assert {problem.code for problem in load(FOLDER).problems} == {"several_configs", "secret"}
    db.ingest(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "runs" / "run"))
    assert db.runs().column("tags") == [TAGS, TAGS]


def test_the_config_file_of_wandb_is_unwrapped(load, db):
    load(
        {"outputs.txt": FOLDER["outputs.txt"], "config.yaml": "_wandb:\n  value: {t: 1}\nlr:\n  value: 0.5\n"}
    )
    assert db.runs().column("tags") == [{"lr": "0.5"}]


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_log_loses_no_run(load, seed):
    chance, log = random.Random(seed), bytearray(wandb_log(lr=0.5, data={"rows": 8}))
    for _ in range(3):
        log[chance.randrange(len(log))] = chance.randrange(256)
    assert not load(
        {"outputs.txt": FOLDER["outputs.txt"], "run-a.wandb": bytes(log[: len(log) - seed % 2])}
    ).failed


def test_a_shift_gives_its_commits_versions_and_settings(db, tmp_path):
    for number in range(8):
        is_late, folder = number >= 4, tmp_path / f"r{number}"
        save(folder / "w.json", kineto.training({"a": 1000, "b": 1000, "c": 1000 + 1000 * is_late}))
        context = {"git.commit": str(number) * 40, "wandb.url": f"https://wandb.ai/t/p/runs/{number}"}
        save(
            folder / "profdb-context.json",
            json.dumps(context | {"version.torch": f"2.{12 + is_late}", "amp": is_late}),
        )
        db.ingest(folder, date=f"2026-01-0{number + 1}")
    (shift,) = db.changes()
    assert shift["commits"] == "3333333333..4444444444"
    assert shift["tags"] == "version.torch: 2.12 → 2.13, amp: false → true"
    assert {
        "Commits: 3333333333..4444444444",
        "Versions: torch: 2.12 → 2.13",
        "Tags: amp: false → true",
        "Tracked at: https://wandb.ai/t/p/runs/3 → https://wandb.ai/t/p/runs/4",
    } < set(db.diff("r3", "r4").notes)
