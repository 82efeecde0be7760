-- One row per run: what kind of job it is, so that advice fits it.
--   is_training: Whether it has a backward pass or an optimizer. NULL where nothing tells.
--   replayed_fraction: The part of its kernels that graphs replay.
with ops as (
    select
        run,
        bool_or(phase in ('backward', 'optimizer')) as has_backward,
        sum(occurrences) filter (is_replayed) / sum(occurrences) filter (side = 'device') as replayed_fraction
    from stored.op_steps
    group by run
),

kinds as (
    select
        run,
        bool_or(kind = 'train') as has_training_steps,
        bool_or(marked_by = 'server' or kind in ('prefill', 'decode')) as is_serving,
        bool_and(kind is not null) as has_kinds
    from stored.steps
    group by run
)

select
    run,
    coalesce(is_serving, false) as is_serving,
    case when has_backward or has_training_steps then true when has_kinds then false end as is_training,
    coalesce(replayed_fraction, 0) as replayed_fraction
from stored.runs
left join ops using (run)
left join kinds using (run)
