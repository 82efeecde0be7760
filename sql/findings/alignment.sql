-- A GPU's fast kernels need rows whose length in 16-bit values is a multiple of 8. Other lengths get slow ones.
-- needs: device_time
with products as (
    select
        *,
        list_filter(
            regexp_extract_all(shapes, '(\d{1,18})]', 1)[-2:]::bigint[], lambda size: size > 8 and size % 8 <> 0
        )[1] as odd_size
    from _path_work
    where category = 'matmul'
),

totals as (
    select
        run,
        sum(time_ps) as all_ps,
        sum(path_ps * excess_share) as on_path_ps,
        sum(time_ps * excess_share) as excess_ps,
        first(products order by time_ps desc, shapes) as worst
    from products
    where regexp_matches(kernel, 'b?f16.*align[124]\b|fp16_sgemm')
        or (regexp_matches(dtypes, '^b?float16') and odd_size is not null and excess_share > 0.5)
    group by run
)

select
    run,
    concat_ws(' ', worst.op_type, worst.shapes) as name,
    worst.source_line,
    path_saving(on_path_ps, excess_ps, duration_ps) as saving_ps,
    format(
        '16-bit products with a size that is no multiple of 8 take {} {}{}.{}',
        time_text(all_ps), per_step, coalesce(', the longest ' || place_text(null, null, worst.layer, null), ''),
        path_text(saving_ps)
    ) as evidence,
    format(
        'Pad {} to a multiple of 8, or better of 64.',
        coalesce('the size ' || worst.odd_size, 'the vocabulary, hidden sizes and sequence length')
    ) as advice
from totals
join _run_means using (run)
where chip = 'GPU'
