-- The rows of `step_breakdown`, and one with no step for each device of a capture that has no steps.
with joined as (
    -- A long capture without steps is stored in stretches.
    select
        run, host, device, source, side, step,
        min(start_ps) as start_ps,
        bool_and(is_whole) as is_whole,
        sum(columns(lambda name: name <> 'start_ps' and (name like '%_ps' or name = 'kernels')))::bigint
    from stored.step_breakdown
    group by run, host, device, source, side, step
),

own_side as (
    select *
    from joined
    -- A host that only serves the accelerators, or a file that holds no steps where others do, is left out.
    qualify (side, step is null) = min((side, step is null)) over (partition by run)
)

select
    *,
    idle_queued_ps + idle_input_ps + idle_sync_ps + idle_compile_ps + idle_memory_ps + idle_communication_ps
        + idle_python_ps + idle_host_ps + idle_unknown_ps as idle_ps,
    start_ps = min(start_ps) over capture as is_first,
    is_first and count(*) filter (is_whole) over capture >= 3
        and duration_ps > 1.5 * quantile_cont(duration_ps, 0.75) filter (is_whole) over others as is_warm_up,
    is_whole and not is_warm_up as is_counted
from own_side
window
    capture as (partition by run, host, device, source),
    others as (capture rows between unbounded preceding and unbounded following exclude current row)
