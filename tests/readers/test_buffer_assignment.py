"""XLA's buffer assignments, dumped and embedded. The samples are of one program."""

import pytest

import profdb
from tests.builders import OTHER_TOOLS
from tests.builders.xspace import Space

LISTING, VALUES, LIFETIMES = (
    next(OTHER_TOOLS.glob(f"xla-dump/*-{ending}.txt")) for ending in ("assignment", "values", "range")
)
WHOLE = "".join(path.read_text() for path in (LISTING, VALUES, LIFETIMES))
XSPACE = OTHER_TOOLS / "xla-embedded" / "vm.xplane.pb"
# What JAX's `memory_analysis()` gives for the program's arguments, outputs and temporaries.
ARGUMENTS, OUTPUTS, TEMPORARIES = 786_432, 262_176, 1_572_864
KERNEL, BATCH = 128 * 128 * 4, 1024 * 128 * 4
FORMS = {
    "three files": {path.name: path.read_bytes() for path in (LISTING, VALUES, LIFETIMES)},
    "one file": {LISTING.name: WHOLE},
    "embedded": {XSPACE.name: XSPACE.read_bytes()},
}


@pytest.mark.parametrize("form", FORMS)
def test_the_peak_is_the_compilers_and_its_holders_have_layers(load, rows, form):
    load(FORMS[form])
    [(device, peak_bytes)] = rows("select device, peak_bytes from memory_peaks")
    # A few constants come on top.
    assert device == "CPU" and 0 <= peak_bytes - (ARGUMENTS + OUTPUTS + TEMPORARIES) < 100
    parts = dict(rows("select purpose, held_bytes from peak_parts"))
    assert sum(parts.values()) == peak_bytes
    assert [
        parts[purpose] for purpose in ("weights", "optimizer state", "arguments", "outputs", "activations")
    ] == [*(2 * KERNEL, 2 * KERNEL, BATCH, OUTPUTS, BATCH)]
    assert rows(
        "select layer, allocated_bytes from allocations where purpose in ('weights', 'activations') order by all"
    ) == [*(("decoder", KERNEL), ("encoder", KERNEL), ("encoder", BATCH))]
    assert rows("from problems where severity <> 'info'") == []


def test_a_listing_without_its_total_is_read_with_a_warning(load, rows):
    load(LISTING.read_bytes(), LISTING.name)
    assert rows("select peak_bytes // 100 from memory_peaks") == [
        ((ARGUMENTS + OUTPUTS + TEMPORARIES) // 100,)
    ]
    assert rows("select code, message like '%whole folder%' from problems") == [("cut", True)]


def test_each_memory_space_has_its_own_peak_and_the_run_has_main_memorys(load, rows):
    value = " value: <{0} v{0} @{1}> (size={2},offset=0): f32[8]{{0:T(128)}}\n"
    allocations = [
        f"allocation {n}: size {size}, color {n}, preallocated-temp:\n" + value.format(n, n, size)
        for n, size in enumerate((10**6, 10**7))
    ]
    load(
        "BufferAssignment:\n" + "".join(allocations) + "\nTotal bytes used: 11000000\n",
        "m-buffer-assignment.txt",
    )
    assert rows("select device, allocator, peak_bytes from memory_peaks order by 3") == [
        ("TPU", "xla", 10**6),
        ("TPU", "xla memory space 1", 10**7),
    ]
    assert rows("select peak_bytes from run_summaries") == [(10**6,)]


def test_a_plan_beside_an_allocators_own_record_is_not_counted_again(load, rows):
    space = Space()
    request = {"addr": 64, "requested_bytes": 10**7, "allocation_bytes": 10**7, "bytes_allocated": 10**7}
    space.plane("/host:CPU").event("main", "MemoryAllocation", 1, 0, allocator_name="cpu", **request)
    load({"dump/" + LISTING.name: WHOLE, "host.xplane.pb": space.bytes()})
    assert rows("select sum(requested_bytes) from op_costs") == [(10**7,)]
    assert rows("select allocator from memory_peaks order by 1") == [("cpu",), ("xla",)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (WHOLE[:700], "cut short"),
        (WHOLE.replace("allocation 3:", "allocatio"), "allocation 3 is missing"),
        (WHOLE.replace("size 65536", "size 65537", 1), "its total is"),
    ],
    ids=["cut", "lost line", "wrong size"],
)
def test_a_damaged_listing_is_refused(load, content, cause):
    with pytest.raises(profdb.IngestError, match=cause):
        load(content, LISTING.name)
