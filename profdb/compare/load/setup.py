"""How the setups of two runs differ, beyond their calls."""

from typing import NamedTuple

from profdb.query.session import Session

_TAGGED_SAMPLES = "select run, samples_per_step from throughput where batch_source = 'tags'"
_REGIONS = """
    select run, round(sum(occurrences) / count(distinct host) / coalesce(any_value(steps), 1))
    from stored.op_metrics as m join runs using (run)
    where m.side = 'host' and category = 'compiled'
    group by run
"""


class Setups(NamedTuple):
    """Each is a value before and after, or None unless both are known and differ."""

    devices: tuple[str, str] | None
    # In a step, as tags state them.
    samples: tuple[float, float] | None
    # How often a step enters compiled code.
    compiled_regions: tuple[float, float] | None


def setups_of(session: Session, base: str, new: str, are_compiled: bool) -> Setups:
    before, after = session.records[base], session.records[new]

    def differing(sql: str) -> tuple[float, float] | None:
        by_run = dict(session.over([base, new]).rows(sql))
        return (by_run[base], by_run[new]) if len(set(by_run.values())) == 2 else None

    old_device, new_device = before.summary.device_type, after.summary.device_type
    has_other_batch = any(
        "batch" in key.lower() and value != after.tags.get(key) for key, value in before.tags.items()
    )
    return Setups(
        (old_device, new_device) if old_device and new_device and old_device != new_device else None,
        differing(_TAGGED_SAMPLES) if has_other_batch else None,
        differing(_REGIONS) if are_compiled else None,
    )
