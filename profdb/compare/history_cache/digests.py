"""One number for all the work of a run."""

from profdb.query.session import Session

# Calls that only some steps make depend on which steps were captured.
_DIGESTS = """
    with sizes as (
        select run, side, device_steps, device_steps // devices as run_steps
        from _divisors semi join runs using (run, side)
    )

    select
        run,
        sum((hash(op, layer, coalesce(shape_pattern, shapes), dtypes) >> 40)::bigint * calls) / max(device_steps)
    from stored.op_shapes join sizes using (run, side)
    where steps > 0 and (shape_pattern is not null or (steps >= run_steps and calls % steps = 0))
    group by run
"""


def work_digests(session: Session) -> dict[str, float | None]:
    """Equal for runs that do the same work under the same names."""
    return dict(session.rows(_DIGESTS))
