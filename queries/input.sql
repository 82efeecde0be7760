-- Whether each run waits for its input, and the tf.data stage that takes the most time.
-- A run is input-bound where the wait leaves its device without work for a fifth of the step, and partly so from a twentieth.
-- empty: No input wait is marked. Annotate the fetch as `load_batch`, or ingest with --input-pattern.
with stages as (
    select run, op, sum(self_time_ps) as time_ps
    from op_metrics
    -- A prefetch only waits for the stages behind it.
    where starts_with(op, 'Iterator::') and not regexp_matches(op, '::(Prefetch|Root|Model)$')
    group by all
),

slowest as (
    select run, first(op order by time_ps desc, op) as slowest_stage, max(time_ps) as stage_time_ps
    from stages
    group by run
)

select
    run, verdict, w.input_fraction, input_wait_ps, step_time_ps, slowest_stage,
    (stage_time_ps / steps)::bigint as stage_per_step_ps,
    starved_fraction
from input_waits as w
join input_verdicts using (run)
join runs using (run)
left join slowest using (run)
order by started_at, run
