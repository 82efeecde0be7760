-- One row per step that counts in a comparison, as the mean over its devices. A single pass is one step without a number.
with broken_down as (
    select
        run, side, step,
        count(*) as devices,
        avg(duration_ps) filter (is_counted) as length_ps,
        avg(compute_ps + copy_ps) filter (is_counted) as busy_ps,
        avg(exposed_communication_ps) filter (is_counted) as communication_ps,
        avg(idle_input_ps) filter (is_counted) as input_ps,
        avg(idle_compile_ps) filter (is_counted) as compile_ps
    from _breakdowns
    group by run, side, step
),

stated as (
    select
        run, side, step,
        count(*) as devices,
        avg(coalesce(period_ps, duration_ps)) as length_ps,
        avg(input_wait_ps) as input_ps,
        min(kind) as kind,
        max(tokens) filter (marked_by = 'server') as served_tokens,
        bool_or(marked_by = 'server') as is_served
    from stored.steps
    group by run, side, step
),

joined as (
    select
        run, side, step, kind, served_tokens, is_served,
        coalesce(b.devices, s.devices) as devices,
        coalesce(b.length_ps, s.length_ps) as length_ps,
        busy_ps, communication_ps,
        coalesce(b.input_ps, s.input_ps) as input_ps,
        compile_ps
    from broken_down as b
    full join stated as s using (run, side, step)
)

select joined.*
from joined
semi join _counted_steps as c on c.run = joined.run and c.step is not distinct from joined.step
