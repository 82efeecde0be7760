-- One row per op and form that it is called in, over all devices. Sizes that vary between steps are stars.
--   steps: In how many steps it runs, added up over devices. Zero for calls outside all steps.
--   cost: The flops of a call, else its bytes.
select
    run, side,
    regexp_replace(program, '\(-?\d+\)$', '') as program,
    coalesce(op, '(unknown)') as op,
    op_type, category, layer, phase, kernel,
    coalesce(shape_pattern, shapes) as shapes,
    dtypes,
    steps > 0 as is_in_step,
    sum(steps) as steps,
    sum(calls) as calls,
    coalesce(sum(calls) filter (recomputed), 0) as recomputed_calls,
    weighted_avg(median_ps, calls) as call_ps,
    coalesce(sum(flops), sum(bytes_accessed)) / sum(calls) as cost
from stored.op_shapes
group by all
