-- A server spends much of each decode on choosing tokens, or on the host between its steps.
-- needs: device_time
with decodes as (
    -- The median leaves out the pauses in which the server waits for requests.
    select run, count(*) as decodes, avg(duration_ps) as decode_ps, coalesce(median(between_ps), 0) as between_ps
    from serving_steps
    where kind = 'decode'
    group by run
),

device_steps as (
    select run, count(*) as device_steps from stored.steps where side = 'device' and kind is not null group by run
),

kernels as (
    select
        run,
        coalesce(sum(self_time_ps) filter (step is not null), 0) / any_value(device_steps) as inside_ps,
        sum(self_time_ps) / any_value(device_steps) as sampling_ps,
        arg_max(op_type, self_time_ps) as op,
        arg_max(source_line, self_time_ps) as source_line
    from stored.op_steps
    join device_steps using (run)
    where side = 'device' and (category = 'sampling' or layer ilike '%sampler%')
    group by run
)

select
    run,
    if(2 * sampling_ps > between_ps, op, 'between steps') as name,
    if(name = 'between steps', null, source_line) as source_line,
    between_ps + coalesce(inside_ps, 0) as saving_ps,
    concat(
        format('A decode takes {}, and the next starts {} after it.', time_text(decode_ps), time_text(between_ps)),
        ' Sampling runs on the GPU for ' || time_text(sampling_ps) || ' a step.'
    ) as evidence,
    if(
        name = 'between steps',
        'The GPU waits while the host picks tokens and schedules. Turn on asynchronous or overlapped scheduling.',
        'Use a fused sampler, such as FlashInfer''s, and ask for top-k, penalties and log-probabilities only where needed.'
    ) as advice
from decodes
join device_steps using (run)
left join kernels using (run)
