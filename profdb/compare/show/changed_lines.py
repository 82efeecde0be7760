"""Which of the causes' lines the commits between two runs have changed."""

from profdb.compare.comparison import Comparison
from profdb.compare.show.tags import commit_range, commit_subject
from profdb.compare.work.lines import SAME

_MOST_LINES = 5


def changed_line_notes(comparison: Comparison) -> list[str]:
    causes = [*comparison.causes, *filter(None, [comparison.memory])]
    known = dict.fromkeys(
        cause.line for cause in causes if cause.is_confirmed and cause.line and cause.line.change
    )
    base, new = comparison.base_runs[-1], comparison.new_runs[-1]
    before, after = (comparison.loader.session.records[run].tags for run in (base, new))
    commits, subject = commit_range(before, after), commit_subject(before, after)
    when = f"in {commits}" + f" ({subject})" * bool(subject) if commits else f"since {base}"
    if changed := [f"{line.source_line} ({line.change})" for line in known if line.change != SAME]:
        more = f" and {len(changed) - _MOST_LINES} more" * (len(changed) > _MOST_LINES)
        return [f"Of the causes' lines, these changed {when}: {', '.join(changed[:_MOST_LINES])}{more}."]
    return [f"None of the causes' lines changed {when}."] if known and commits else []
