-- The GPU kernels with the most time, and the op that launches most of each.
-- option limit = 20: Rows for each run.
-- section: run
-- empty: No kernels. They come from GPU captures: XSpace, PyTorch with `ProfilerActivity.CUDA`.
with by_op as (
    select run, kernel, op, sum(occurrences) as occurrences, sum(self_time_ps) as time_ps
    from op_metrics
    where kernel is not null
    group by all
),

kernels as (
    select
        run, kernel,
        sum(time_ps) as time_ps,
        sum(time_ps) / nullif(sum(sum(time_ps)) over (partition by run), 0) as time_fraction,
        sum(occurrences) as occurrences,
        (sum(time_ps) / nullif(sum(occurrences), 0))::bigint as mean_ps,
        nullif(first(op order by by_op.time_ps desc, op), kernel) as op
    from by_op
    group by run, kernel
)

select *
from kernels
qualify row_number() over (partition by run order by time_ps desc, kernel) <= {{ limit }}
order by run, time_ps desc, kernel
