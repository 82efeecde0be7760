"""What a recording knows of the steps outside its first window."""

import shlex

from profdb.model.text import count
from profdb.model.units import time_text
from profdb.query.session import Session

_WINDOWS = "select first_step, step_time_ps from windows where is_later order by first_step"
_PASSED = """
    select step, last_step, before_ps, after_ps
    from job_slowdowns
    where has_passed
    qualify host is not distinct from min(host) over ()
    order by (after_ps - before_ps) * (last_step - step) desc
    limit 1
"""
_MOST_WINDOWS = 6


def job_notes(session: Session, run: str) -> list[str]:
    """`session` holds this run alone."""
    notes = []
    ((steps, counted, step_ps),) = session.rows(
        "select steps, counted_steps, unprofiled_step_ps from job_times"
    )
    if counted:
        mean = f" (the mean of {counted:,})" if counted > 1 else ""
        notes.append(
            f"The job ran {count(steps, 'step')}. Without the profiler, one takes {time_text(step_ps)}{mean}."
        )
    for first, last, before_ps, after_ps in session.rows(_PASSED):
        notes.append(
            f"Steps {first} to {last} took {time_text(after_ps)} instead of {time_text(before_ps)}, "
            "and then the job recovered."
        )
    if windows := session.rows(_WINDOWS):
        times = [f"{time_text(step_ps)} from step {first}" for first, step_ps in windows[-_MOST_WINDOWS:]]
        notes.append(
            f"In later windows a profiled step takes {', '.join(times)}. "
            f"`profdb report windows --run {shlex.quote(run)}` compares them with the first."
        )
    return notes
