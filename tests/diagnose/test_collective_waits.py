"""Matching a collective over its ranks."""

import random

import pytest

from tests.builders import US, kineto
from tests.builders.xspace import Space


def rank(number, ranks, collectives, steps=True):
    """`collectives` has each one's start, end, number of floats and group."""
    events = [kineto.step(1, 1, 10**6)] if steps else [kineto.span("aten::mm", 1, 1)]
    for correlation, (start, end, floats, group) in enumerate(collectives, 1):
        message = {"Collective_name": "allreduce", "In_msg_nelems": floats, "dtype": "Float"}
        events += [
            kineto.launch(correlation + 1, correlation),
            kineto.kernel("ncclKernel", start, end - start, correlation, Process_Group_Name=group, **message),
        ]
    return kineto.trace(events, distributedInfo={"rank": number, "world_size": ranks})


@pytest.mark.parametrize("seed", range(3))
def test_the_wait_is_the_time_until_the_last_rank_of_the_group_comes(load, rows, seed):
    chance, by_rank, expected = random.Random(seed), {number: [] for number in range(4)}, []
    for turn in range(1, 13):
        group = chance.choice(("0123", "01", "23", "02"))
        arrivals = dict(
            zip(group, chance.sample(range(1000 * turn, 1000 * turn + 500), len(group)), strict=True)
        )
        last, floats, transfer = (
            max(arrivals, key=arrivals.get),
            chance.choice((8, 64)),
            chance.randrange(1, 99),
        )
        for member, start in arrivals.items():
            by_rank[int(member)].append((start, arrivals[last] + transfer, floats, group))
            expected.append((f"rank {member}", (arrivals[last] - start) * US, transfer * US, f"rank {last}"))
    load({f"{number}.json": rank(number, 4, its) for number, its in by_rank.items()})
    assert rows("select host, wait_ps, transfer_ps, last_host from collective_waits order by all") == sorted(
        expected
    )


def test_a_collective_from_before_one_ranks_capture_shifts_no_match(load, rows):
    early = [(100, 190, 8, "0"), (1000, 1310, 8, "0"), (2000, 2020, 8, "0")]
    late = [(1300, 1310, 8, "0"), (1900, 2020, 8, "0")]
    load({"0.json": rank(0, 2, early, steps=False), "1.json": rank(1, 2, late, steps=False)})
    assert rows("select host, wait_ps // 1000000 from collective_waits order by match, host") == [
        *(("rank 0", 300), ("rank 1", 0), ("rank 0", 0), ("rank 1", 100))
    ]


@pytest.mark.parametrize("groups", ["{{0,1},{2,3}}", "[2,2]<=[4]", "mesh['a'=2,'b'=2] {'b'}"])
def test_the_rows_of_a_mesh_are_matched_apart(load, rows, groups):
    space = Space()
    name = (
        f"%all-reduce.1 = f32[250]{{0}} all-reduce(f32[250]{{0}} %x), replica_groups={groups}, to_apply=%add"
    )
    for core, (start, end) in enumerate([(0, 50), (40, 50), (100, 230), (200, 230)]):
        space.plane(f"/device:TPU:{core}").event("XLA Ops", name, start * US, (end - start) * US)
    load(space.bytes(), "host.xplane.pb")
    assert rows(
        "select wait_ps // 1000000, last_device, bus_bytes_per_s from collective_waits order by device"
    ) == [
        *((40, "TPU:1", 1e8), (0, "TPU:1", 1e8)),
        *((100, "TPU:3", pytest.approx(1e8 / 3)), (0, "TPU:3", pytest.approx(1e8 / 3))),
    ]


def test_xspaces_of_one_machine_are_told_apart_by_the_rank_in_their_path(load, rows):
    space = Space()
    space.plane("/device:TPU:0").event("XLA Ops", "add", 0, US)
    load({f"rank{number}/machine.xplane.pb": space.bytes() for number in (0, 1)})
    assert rows("select host from utilization order by 1") == [("rank 0",), ("rank 1",)]


def test_the_wait_for_a_rank_without_a_profile_is_no_transfer(load, rows, db):
    load({"0.json": rank(0, 4, [(100, 900, 8, "0")]), "1.json": rank(1, 4, [(300, 900, 8, "0")])})
    waits = "select wait_ps, transfer_ps, bus_bytes_per_s from collective_waits order by host"
    assert rows(waits) == [(200 * US, None, None), (0, None, None)]
    assert db.report("collectives").column("transfer_ps") == [None]
