-- A program is compiled while steps run. The first step of a capture may compile, so that alone is no finding.
with by_device as (
    select
        run,
        coalesce(nullif(avg(idle_compile_ps) filter (is_counted), 0), avg(idle_compile_ps)) as saving_ps,
        sum(idle_compile_ps) as total_ps,
        count(step) filter (idle_compile_ps > 0) as compiling_steps,
        count(step) as all_steps
    from _breakdowns
    where not is_warm_up
    group by run, host, device
    -- On a device, the wait for a step's program lies in the step before.
    having bool_or(idle_compile_ps > 0 and (step is null or not is_first or side = 'device'))
    qualify row_number() over (partition by run order by saving_ps desc) = 1
),

programs as (
    select run, arg_max(op, idle_ps) as name, arg_max(source_line, idle_ps) as source_line
    from (select run, op, source_line, sum(idle_ps) as idle_ps from idle_steps where cause = 'compile' group by all)
    group by run
)

select
    run, name, saving_ps, source_line,
    format(
        'Tracing and compiling hold up the {} for {} in all{}.', chip, time_text(total_ps),
        if(all_steps > 0, format(', in {} of {} steps', compiling_steps, all_steps), '')
    ) as evidence,
    case
        when all_steps = 0 or regexp_matches(name, '(Module|Library)Load')
            then 'If this is start-up, profile after a few steps of warm-up.'
        when framework = 'jax'
            then 'Run with JAX_EXPLAIN_CACHE_MISSES=1 to see which argument changed, and pad batches to one shape.'
        when framework = 'pytorch'
            then 'Run with TORCH_LOGS=recompiles to see which guard failed, and pad or mark_dynamic the sizes that vary.'
        else 'Give the function an input_signature, and pad batches to one shape.'
    end as advice
from by_device
join programs using (run)
join _run_means using (run)
join runs using (run)
