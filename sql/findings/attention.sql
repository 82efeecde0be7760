-- Attention writes out its matrix of scores, a sequence's length squared, and passes over it several times.
with sized as (
    select *, regexp_extract_all(shapes, '\[[\d,]+,(\d{1,18}),(\d{1,18})]', ['height', 'width']) as matrices
    from _path_work
    where shapes is not null
),

operands as (
    select *, bool_or(width::bigint <= 256 and height <> width) over (partition by run, op, shapes) as has_values
    from (select run, op, shapes, category, unnest(matrices, recursive := true) from sized)
),

-- The scores are a batch of squares that a softmax reduces, and that is multiplied by narrow values.
squares as (
    select run, height as tokens
    from operands
    where height = width and height::bigint >= 64
    group by all
    having bool_or(category = 'matmul' and has_values) and bool_or(category in ('normalization', 'reduction'))
),

totals as (
    select
        run,
        sum(time_ps) as all_ps,
        -- A fused kernel still multiplies.
        sum(path_ps * if(category = 'matmul', if(device_type is null, 0, excess_share), 1)) as on_path_ps,
        sum(time_ps) filter (category <> 'matmul') as passes_ps,
        arg_max(tokens, time_ps) as tokens,
        arg_max(layer, time_ps) as layer,
        arg_max(source_line, time_ps) as source_line
    from sized
    join squares using (run)
    where list_contains(matrices, {'height': tokens, 'width': tokens})
    group by run
)

select
    run,
    coalesce(layer, 'attention') as name,
    source_line,
    path_saving(on_path_ps, passes_ps, duration_ps) as saving_ps,
    format(
        'Ops on matrices of {} × {} attention scores take {} {} in all layers, and {} of that is no matrix product.{}',
        tokens, tokens, time_text(all_ps), per_step, time_text(passes_ps), path_text(saving_ps)
    ) as evidence,
    case
        when chip = 'TPU' then 'Use a fused kernel, such as splash attention in jax.experimental.pallas.'
        when framework = 'jax' then 'Use jax.nn.dot_product_attention with implementation="cudnn".'
        else 'Use scaled_dot_product_attention, with arguments that its fused kernels take.'
    end as advice
from totals
join _run_means using (run)
join runs using (run)
where chip <> 'CPU' or framework = 'pytorch'
