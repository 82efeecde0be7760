"""The places at which torch.compile breaks its graph in one recording and not in the other."""

from profdb.compare.causes import names
from profdb.compare.causes.cause import COMPILE, Cause
from profdb.compare.work.lines import LinePairs
from profdb.query.session import Session

_BREAKS = "select run, source_line, place, reason from graph_breaks order by source_line, place"


def with_graph_breaks(
    causes: list[Cause], session: Session, base: str, new: str, lines: LinePairs, is_switched: bool
) -> list[Cause]:
    """A break costs what it does to the compiled code, so it joins that cause.

    `is_switched` says that only one of the runs is compiled.
    """
    tables = [session.records[run].files for run in (base, new)]
    if not (all("windows" in each for each in tables) and any("graph_breaks" in each for each in tables)):
        return causes
    # By the user's line, and else by the library's.
    before: dict[str, tuple[str | None, str]] = {}
    after: dict[str, tuple[str | None, str]] = {}
    for run, line, place, reason in session.over([base, new]).rows(_BREAKS):
        if run == base:
            key = line and lines.key(line)
            before[key or place] = key, reason
        if run == new:
            after[line or place] = line, reason
    added, gone = (
        [one[key] for key in one if key not in other] for one, other in ((after, before), (before, after))
    )
    if not (added or gone):
        return causes
    cause = next((each for each in causes if each.name == names.COMPILED_CODE), None)
    if cause is None:
        cause = Cause(COMPILE, names.COMPILED_CODE, "", 0)
        causes = [*causes, cause]
    line, reason = (added or gone)[0]
    said = f"graph breaks {len(before)} → {len(after)}" + f" ({reason.rstrip('.')})" * bool(added and reason)
    # Then compiling is the change, and the breaks are a detail.
    parts = [cause.why, said] if is_switched else [said, cause.why]
    cause.why = "; ".join(filter(None, parts))
    cause.source_line = (None if is_switched else line) or cause.source_line
    return causes
