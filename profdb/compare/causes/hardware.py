"""The same work on another device."""

from collections import Counter

from profdb.compare.causes import names
from profdb.compare.causes.cause import HARDWARE, Cause, cause_of
from profdb.compare.load.calls import WORK
from profdb.compare.thresholds import NOTABLE
from profdb.compare.work.changed import ChangedWork
from profdb.compare.work.edits import Change


def hardware(work: ChangedWork, devices: tuple[str, str]) -> Cause:
    """Another device has other libraries, so only other shapes of one op tell of other work."""
    cause = cause_of(
        HARDWARE,
        names.HARDWARE,
        "",
        work.take(lambda edit: edit.change not in (Change.SHAPES, Change.DTYPES)),
    )
    times = [Counter[str](), Counter[str]()]
    for edit in cause.edits:
        for own, form in zip(times, (edit.old, edit.new), strict=True):
            own.update({form.call.category: round(form.time_ps)} if form else {})
    for link in work.links:
        if (call := work.sides[1].parts[link.new].call).kind in WORK:
            before, after = (
                work.levels[0][link.old] * link.old_share,
                work.levels[1][link.new] * link.new_share,
            )
            times[0][call.category] += round(before)
            times[1][call.category] += round(after)
            cause.shares.append((call, after - before))
    ratios = [
        f"{category or 'other'} ×{times[1][category] / before:.2f}"
        for category, before in times[0].most_common()
        if before > NOTABLE * times[0].total()
    ]
    cause.why = f"{devices[0]} → {devices[1]}; time of {', '.join(ratios)}"
    cause.base, cause.net = times[0].total(), sum(amount for _, amount in cause.shares)
    return cause
