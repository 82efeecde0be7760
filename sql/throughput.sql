-- One row per run with steps: how much the whole job trains on in a second, and how well it uses its devices.
--   step_time_ps: As in `runs`.
--   samples_per_step: From a tag such as `global_batch_size` or `batch_size`, else from the shapes of the model's input.
--   tokens_per_step: The samples times a tag such as `seq_len`, else the indices that the embedding looks up.
--   batch_source: `tags` or `shapes`.
--   samples_per_s: The samples of a step, over the step time.
--   tokens_per_s: The tokens of a step, over the step time.
--   model_flops_utilization: The known flops of a step, without recomputation, against the devices' peak for that time.
with jobs as (
    select run, side, framework, step_time_ps, tags, device_steps, _divisors.devices + coalesce(missing_ranks, 0) as replicas
    from stored.runs
    join _divisors using (run, side)
    where step_time_ps > 0
),

settings as (
    select run, key, regexp_replace(lower(key), '.*[./]', '') as setting, try_cast(value as double) as amount
    from (select run, unnest(map_entries(tags), max_depth := 2) from jobs)
    where amount > 0 and not regexp_matches(lower(key), '(^|[._/])(eval|val|valid|validation|test)[._/]')
),

-- A PyTorch script sets the batch of its own rank. JAX and TensorFlow split one batch among their devices.
stated as (
    select
        run,
        arg_min(amount, key) filter (regexp_full_match(setting, '(global|total|effective)_(train_)?batch(_size)?')) as whole,
        arg_min(amount, key) filter (regexp_full_match(setting, '(train_)?batch(_size)?')) as plain,
        arg_min(amount, key) filter (regexp_full_match(setting, '(per_device|micro)_(train_)?batch_size')) as own,
        arg_min(amount, key) filter (regexp_full_match(setting, 'grad(ient)?_accum(ulation)?(_steps)?')) as parts,
        arg_min(amount, key) filter (regexp_full_match(setting, 'seq(uence)?_len(gth)?')) as length
    from settings
    group by run
),

first_ops as (
    select
        run, op, layer, calls / d.device_steps * replicas as calls,
        op_type = 'aten::embedding' or (framework <> 'pytorch' and layer ilike '%embed%') as is_lookup,
        try_cast(
            string_split(shapes, ' ')[if(is_lookup, list_position([d like '%int%' for d in string_split(dtypes, ' ')], true), 1)]
            as bigint[]
        ) as sizes
    from stored.op_shapes as s
    join _divisors as d using (run, side)
    join jobs as j using (run)
    where s.side = if(framework = 'pytorch', 'host', j.side) and steps > 0 and shapes is not null
        and coalesce(phase, 'forward') = 'forward' and (is_lookup or category = 'convolution')
),

-- The input goes to the lookup of the most indices, or to the convolution of the largest picture.
shown as (
    select run, is_lookup, sum(calls * sizes[1]) as samples, sum(calls * list_product(sizes)) as elements
    from first_ops
    where len(sizes) >= 2
    group by run, op, layer, is_lookup, if(is_lookup, null, sizes[2:])
    qualify row_number() over (
        partition by run
        order by is_lookup desc, max(if(is_lookup, 0, list_sort(sizes[2:])[2] / list_min(sizes[2:]))) desc, elements desc
    ) = 1
),

model_work as (
    select run, sum(coalesce(normalized_flops, flops)) / any_value(device_steps) as flops
    from stored.op_shapes
    join jobs using (run, side)
    where steps > 0 and not coalesce(recomputed, false)
    group by run
),

peaks as (
    select run, max(peak_flops_per_s) as peak_flops_per_s
    from devices
    join jobs using (run)
    where (device = 'CPU') = (side = 'host')
    group by run
),

batches as (
    select
        run,
        coalesce(whole, coalesce(own * replicas, plain * if(framework = 'pytorch', replicas, 1)) * coalesce(parts, 1))
            as from_tags,
        coalesce(from_tags, samples) as samples_per_step,
        samples_per_step * coalesce(length, if(is_lookup, elements / samples, null)) as tokens_per_step,
        case when from_tags is not null then 'tags' when samples is not null then 'shapes' end as batch_source
    from jobs
    left join stated using (run)
    left join shown using (run)
)

select
    run, step_time_ps, samples_per_step, tokens_per_step, batch_source,
    samples_per_step * 1e12 / step_time_ps as samples_per_s,
    tokens_per_step * 1e12 / step_time_ps as tokens_per_s,
    flops * 1e12 / nullif(peak_flops_per_s * step_time_ps, 0) as model_flops_utilization
from jobs
join batches using (run)
left join model_work using (run)
left join peaks using (run)
