-- One row per step number that counts in a run's means. A run without steps has one row, without a number.
with broken_down as (select run, step from _breakdowns group by all having bool_or(is_counted))
select run, step, count(*) over (partition by run) as counted_steps
from (
    from broken_down
    union
    -- Summaries have no timeline to break down.
    select run, step from stored.runs left join stored.steps using (run) anti join broken_down using (run)
)
