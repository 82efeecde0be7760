"""A few plain sentences on what stands out in a run."""

from collections.abc import Iterator

from profdb.model.tables import Row
from profdb.model.text import count
from profdb.model.units import percent_text, size_text, time_text

_NOTABLE = 0.05
_LISTED_PROBLEMS = 3


def findings(summary: Row, top_ops: list[Row], reports: dict[str, list[Row]]) -> list[Row]:
    warnings = [
        *_waiting(summary, reports),
        *_waste(reports["allocator-waste"]),
        *_problems(reports["problems"]),
        *_overcounted(top_ops),
    ]
    facts = [*_largest_op(top_ops), *_not_waiting(reports["input"])]
    return [
        {"title": title, "text": text, "warns": warns}
        for warns, found in ((True, warnings), (False, facts))
        for title, text in found
    ]


def _waiting(summary: Row, reports: dict[str, list[Row]]) -> Iterator[tuple[str, str]]:
    for row in reports["input"]:
        if row["verdict"] != "not input-bound":
            stage = f" The slowest stage is {row['slowest_stage']}." if row["slowest_stage"] else ""
            wait = f"{time_text(row['input_wait_ps'])} ({percent_text(row['input_fraction'])})"
            yield row["verdict"].capitalize(), f"A step waits {wait} for input.{stage}"
    if (exposed := summary["exposed_communication_fraction"] or 0) >= _NOTABLE:
        yield (
            "Exposed communication",
            f"For {percent_text(exposed)} of the time, devices communicate and do not compute.",
        )
    for row in reports["stragglers"][:2]:
        name = " ".join(filter(None, (row["host"], row["device"])))
        late = f"{time_text(row['late_ps'])} for {name}, {percent_text(row['late_fraction'])} of the capture"
        yield "Straggler", f"The other devices wait {late}."
    if (busy := summary["busy_fraction"]) is not None and busy < 0.7:
        starved = sorted({row["stage"] for row in reports["host-ops"] if row["verdict"] == "starved"})
        cause = f" The host is not ahead with its {' or '.join(starved)}." if starved else ""
        yield "Idle accelerator", f"No op runs for {percent_text(1 - busy)} of the time.{cause}"


def _waste(allocators: list[Row]) -> Iterator[tuple[str, str]]:
    for row in allocators[:1]:
        if (row["wasted_fraction"] or 0) >= 0.01 and row["wasted_bytes"] >= 10**6:
            amount = f"{size_text(row['wasted_bytes'])} ({percent_text(row['wasted_fraction'])})"
            yield "Allocator waste", f"{row['allocator']} hands out {amount} more than is asked for."


def _problems(problems: list[Row]) -> Iterator[tuple[str, str]]:
    serious = [row["message"] for row in problems if row["severity"] != "info"]
    yield from (("Problem in the data", message) for message in serious[:_LISTED_PROBLEMS])
    if more := serious[_LISTED_PROBLEMS:]:
        yield "Problem in the data", f"`profdb report problems` lists {count(len(more), 'more problem')}."


def _overcounted(top_ops: list[Row]) -> Iterator[tuple[str, str]]:
    for row in [row for row in top_ops if (row["flops_utilization"] or 0) > 1.05][:1]:
        rate = percent_text(row["flops_utilization"])
        yield (
            "Flops above the peak",
            f"{row['op'][:40]} runs at {rate} of the peak, so utilization is overstated.",
        )


def _largest_op(top_ops: list[Row]) -> Iterator[tuple[str, str]]:
    for row in [row for row in top_ops if row["op"] != "(other)" and row["time_fraction"]][:1]:
        peak = (
            f", at {percent_text(row['flops_utilization'])} of peak flops" if row["flops_utilization"] else ""
        )
        yield "Largest op", f"{row['op']} takes {percent_text(row['time_fraction'])} of the op time{peak}."


def _not_waiting(inputs: list[Row]) -> Iterator[tuple[str, str]]:
    for row in inputs:
        if row["verdict"] == "not input-bound" and row["input_fraction"] is not None:
            yield (
                "Not input-bound",
                f"A step waits for input for {percent_text(row['input_fraction'])} of its time.",
            )
