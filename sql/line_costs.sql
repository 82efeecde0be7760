-- One row per line of the user's code, with what it costs per step and device. NULL stands for all that has no line.
-- Backward work has the line of its forward op, and a kernel that of its launch.
--   time_ps: The line's ops, and the time for which it leaves the device idle.
--   ops_ps: Its ops; on an accelerator, their kernels.
--   backward_ps: The part of those in the backward pass.
--   python_ps: Idle while the host runs the line's Python, or waits in it outside any op.
--   input_ps: Idle while the line fetches input.
--   idle_ps: Idle for any other cause.
--   op: The kind of op that takes longest.
--   host_ps: The host's own time in the line, whether or not a device waits for it.
with by_op as (
    select run, source_line, cause, op, phase, sum(time_ps * weight) as cost_ps
    from _step_costs
    where not is_later
    group by all
),

main_ops as (
    select run, source_line, first(op order by cost_ps desc, op) as op
    from (select run, source_line, op, sum(cost_ps) as cost_ps from by_op where cause is null group by all)
    group by all
),

costs as (
    select
        run, source_line,
        sum(cost_ps)::bigint as time_ps,
        (sum(cost_ps) filter (cause is null))::bigint as ops_ps,
        (sum(cost_ps) filter (cause is null and phase = 'backward'))::bigint as backward_ps,
        (sum(cost_ps) filter (cause = 'python'))::bigint as python_ps,
        (sum(cost_ps) filter (cause = 'input'))::bigint as input_ps,
        (sum(cost_ps) filter (cause not in ('python', 'input')))::bigint as idle_ps
    from by_op
    group by all
),

on_host as (
    select
        run, source_line,
        (sum(host_ps) / any_value(host_steps))::bigint as host_ps,
        (sum(outside_ops_ps) / any_value(host_steps))::bigint as outside_ops_ps
    from (
        select *, count(distinct (source, step)) over (partition by run) as host_steps
        from stored.line_steps
        semi join _counted_steps using (run, step)
    )
    group by all
),

together as (from costs union all by name from main_ops union all by name from on_host)

select
    run, source_line,
    coalesce(max(time_ps), 0) as time_ps,
    max(columns('^(ops_ps|backward_ps|python_ps|input_ps|idle_ps|op|host_ps|outside_ops_ps)$'))
from together
group by run, source_line
