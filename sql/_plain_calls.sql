-- `_calls` for runs that were stored without `op_shapes`: no shapes, and a device's calls are its kernels.
select
    run, side, program, op, op_type, category, layer, phase, kernel,
    null::varchar as shapes,
    null::varchar as dtypes,
    true as is_in_step,
    count(*) as steps,
    sum(occurrences) as calls,
    0 as recomputed_calls,
    median(self_time_ps / occurrences) as call_ps,
    sum(flops) / sum(occurrences) as cost
from _step_amounts
where op <> '(other)' and occurrences > 0
group by all
