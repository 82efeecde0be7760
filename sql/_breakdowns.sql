-- The rows of `step_breakdown`, and one with no step for each device of a capture that has no steps.
with joined as (
    -- Version 0.1 stored a long capture without steps in stretches.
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
    own_side.*,
    idle_queued_ps + idle_input_ps + idle_sync_ps + idle_compile_ps + idle_memory_ps + idle_communication_ps
        + idle_python_ps + idle_host_ps + idle_unknown_ps as idle_ps,
    start_ps = min(start_ps) over (partition by run, host, device, source) as is_first,
    coalesce(list_contains(warm_up_steps, step), false) as is_warm_up,
    is_whole and not is_warm_up as is_counted
from own_side
join stored.runs using (run)
