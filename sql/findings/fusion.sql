-- Small kernels in a row each write to memory what the next one reads. One fused kernel would take about as long as
-- the longest of them.
-- needs: fusible_runs
with places as (
    select
        f.run, op, layer, source_line,
        sum(occurrences * weight) as runs,
        sum(kernels * weight) as kernels,
        sum(self_time_ps * weight) as time_ps,
        sum(saving_ps * weight) as saving_ps,
        sum(saved_bytes * weight) as saved_bytes
    from stored.fusible_runs as f
    join _step_weights as w on w.run = f.run and (w.host, w.device, w.source, w.step) is not distinct from
        (f.host, f.device, f.source, f.step)
    group by all
),

totals as (
    select run, sum(columns('^(runs|kernels|time_ps|saving_ps|saved_bytes)$')), first(places order by places.saving_ps desc) as worst
    from places
    group by run
)

select
    run,
    worst.op as name,
    worst.source_line,
    saving_ps,
    concat(
        format(
            '{} take {} {}, in {} that could each be one kernel',
            count_text(totals.kernels, 'small kernel'), time_text(time_ps), per_step, count_text(runs, 'run')
        ),
        ' with ' || size_text(nullif(saved_bytes, 0)) || ' less traffic in all',
        format('. {} of the saving is around {}.', percent_text(worst.saving_ps / saving_ps),
            place_text(worst.op, null, worst.layer, worst.source_line))
    ) as evidence,
    case
        when is_serving then 'Turn on the server''s compilation, or its fused kernels for these ops.'
        when framework = 'tensorflow' then 'Let XLA fuse them: tf.function(jit_compile=True).'
        when framework = 'pytorch' then 'Put this code under torch.compile, or use a fused op for it.'
        else 'Fuse them, as torch.compile or a hand-written kernel does.'
    end as advice
from totals
join _run_means using (run)
join runs using (run)
join _jobs using (run)
-- A compiler seldom reaches the bound, so it takes more than other findings to be worth the work.
where saving_ps >= 0.1 * duration_ps
