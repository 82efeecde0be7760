-- The device waits while the driver allocates or frees memory, which a warm caching allocator never asks it to.
with totals as (
    select run, sum(idle_ps) as saving_ps, first(p order by idle_ps desc, op, layer) as worst
    from _idle_places as p
    where cause = 'memory'
    group by run
)

select
    run,
    coalesce(worst."call", worst.op) as name,
    worst.source_line,
    saving_ps,
    format(
        'The {} has no work for {} {} while the host allocates or frees memory, the longest in {}.',
        chip, time_text(saving_ps), per_step, place_text(worst.op, worst."call", worst.layer, worst.source_line)
    ) as evidence,
    case
        when m.steps is null then 'If this is start-up, profile after a few steps of warm-up.'
        when framework = 'pytorch'
            then 'Remove calls of empty_cache(). If shapes vary, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.'
        when framework = 'jax' then 'Keep arrays on the device and reuse their buffers, as with donate_argnums.'
        else 'Reuse buffers from step to step.'
    end as advice
from totals
join _run_means as m using (run)
join runs using (run)
