-- One row per run with steps: how much the whole job trains on in a second, and how well it uses its devices.
--   step_time_ps: As in `runs`.
--   samples_per_step: From a tag such as `global_batch_size` or `batch_size`, else from the shapes of the model's input.
--   tokens_per_step: The samples times a tag such as `seq_len`, else the indices that the embedding looks up.
--   batch_source: `tags` or `shapes`.
--   samples_per_s: The samples of a step, over the step time.
--   tokens_per_s: The tokens of a step, over the step time.
--   model_flops_utilization: The known flops of a step, without recomputation, against the devices' peak for that time. NULL if most products have no flops, kernels are lost, or it would be over the peak.
--   note: Why the samples are unknown, and the tag to set.
with jobs as (
    select run, side, framework, step_time_ps, device_steps, ranks, replicas, has_stages, has_holes
    from stored.runs
    join _divisors using (run, side)
    join _replicas using (run)
    where step_time_ps > 0
),
-- A profiler's step can be one micro-batch. Then only some steps hold an update.
updates as (
    select run, min(gap) as least_gap, count(*) filter (has_update) > 0 as has_updates, bool_and(has_update) as always_updates
    from (
        select run, has_update,
            if(has_update, step - lag(step) over (partition by run, host, device, source, has_update order by step), null) as gap
        from stored.steps
        join jobs using (run, side)
        where marked_by <> 'optimizer' and has_update is not null
    )
    group by run
),
first_ops as (
    select
        run, op, layer, (calls - coalesce(wrapping_calls, 0)) / d.device_steps as calls,
        op_type = 'aten::embedding' or (framework <> 'pytorch' and layer ilike '%embed%') as is_lookup,
        try_cast(
            string_split(shapes, ' ')[if(is_lookup, list_position([d like '%int%' for d in string_split(dtypes, ' ')], true), 1)]
            as bigint[]
        ) as sizes,
        if(op_type = 'aten::embedding', try_cast(regexp_extract(shapes, '^\[(\d+)', 1) as bigint), 0) as vocabulary
    from stored.op_shapes as s
    join _divisors as d using (run, side)
    join jobs as j using (run)
    where s.side = if(framework = 'pytorch', 'host', j.side) and steps > 0 and shapes is not null
        and coalesce(phase, 'forward') = 'forward' and (is_lookup or category = 'convolution')
),

-- The input goes to the lookup in the largest vocabulary, or to the convolution of the largest picture.
-- A table of relative positions gets more indices, and is far smaller.
shown as (
    select run, is_lookup, sum(calls * sizes[1]) as samples, sum(calls * list_product(sizes)) as elements
    from first_ops
    where len(sizes) >= 2 and calls > 0
    group by run, op, layer, is_lookup, vocabulary, if(is_lookup, null, sizes[2:])
    qualify row_number() over (
        partition by run
        order by
            is_lookup desc, vocabulary desc,
            max(if(is_lookup, 0, list_sort(sizes[2:])[2] / list_min(sizes[2:]))) desc, elements desc
    ) = 1
),

model_work as (
    select
        run,
        -- With most of the products' time lacking flops, the rest would pass for the whole model.
        if(
            sum(time_ps) filter (flops is null and category in ('matmul', 'convolution', 'attention'))
                > sum(time_ps) filter (flops is not null),
            null, sum(coalesce(normalized_flops, flops)) / any_value(device_steps)
        ) as step_flops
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

stated as (
    select
        *,
        -- A PyTorch script sets the batch of its own rank. JAX and TensorFlow split one batch among their devices.
        case when framework = 'jax' then own * ranks else own * replicas end as own_samples,
        if(own is null, plain * if(framework = 'pytorch', replicas, 1), own_samples) as micro_batch,
        coalesce(whole, micro_batch * coalesce(parts, 1)) as update_batch,
        coalesce(parts, whole / own_samples, 1) as micro_batches,
        case
            when always_updates is not false or least_gap = 1 then 1
            -- Without a tag for accumulation, the batch is the one that a step was given.
            when whole is null and micro_batches = 1 then 1
            when has_updates then coalesce(least_gap, nullif(micro_batches, 1))
            when micro_batches = 1 then 1
        end as steps_per_update
    from jobs
    join _job_settings using (run)
    left join updates using (run)
),
batches as (
    select
        run,
        -- The mean rank's input stands for a replica's, but in a pipeline only the first stage has any.
        samples * if(has_stages, null, replicas) as from_shapes,
        -- The only step of a capture can be an update's last micro-batch.
        micro_batches > 1 and from_shapes * micro_batches = update_batch as shows_micro_batch,
        coalesce(per_step, if(shows_micro_batch, null, update_batch / steps_per_update)) as from_tags,
        coalesce(from_tags, from_shapes) as samples_per_step,
        samples_per_step * coalesce(length, if(is_lookup, elements / samples * coalesce(context_ranks, 1), null))
            as tokens_per_step,
        case when from_tags is not null then 'tags' when from_shapes is not null then 'shapes' end as batch_source,
        case
            when samples_per_step is not null then null
            when update_batch is not null
                then 'The updates do not show whether a step is a whole batch or a micro-batch. Set the tag samples_per_step.'
            when replicas is null or has_stages
                then 'The ranks share their samples, and the capture does not tell how. Set the tag global_batch_size.'
            else 'The capture has no shapes of the model''s input. Set the tag global_batch_size.'
        end as note
    from stated
    left join shown using (run)
)
select
    run, step_time_ps, samples_per_step, tokens_per_step, batch_source,
    samples_per_step * 1e12 / step_time_ps as samples_per_s,
    tokens_per_step * 1e12 / step_time_ps as tokens_per_s,
    if(has_holes, null, possible_share(step_flops * 1e12 / nullif(peak_flops_per_s * step_time_ps, 0)))
        as model_flops_utilization,
    note
from jobs
join batches using (run)
left join model_work using (run)
left join peaks using (run)
