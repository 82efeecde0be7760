-- One row per op, kernel and set of shapes in a run, with its time per step and device.
-- It holds only the ops that multiply, or that take a batch of matrices: no finding is about the shapes of others.
--   path_ps: The part of that time on the critical path.
--   excess_share: The part of that time that it would not need at the device's 16-bit peak; 1 where that is unknown.
with wanted as (
    select distinct run, op
    from stored.op_shapes
    where category in ('matmul', 'convolution') or regexp_matches(shapes, ',\d+,\d+]')
),

ops as (
    select
        s.run, op, op_type, kernel, category, layer, phase, shapes, dtypes, number_type, source_line,
        sum(time_ps) as total_ps,
        sum(coalesce(normalized_flops, flops)) as flops
    from stored.op_shapes as s
    join _run_means as m on m.run = s.run and m.side = s.side and (s.steps > 0 or m.steps is null)
    semi join wanted as w on w.run = s.run and w.op is not distinct from s.op
    where category is distinct from 'communication' and category is distinct from 'memory copy'
    group by all
    having total_ps > 0
),

on_path as (
    select run, op, layer, phase, sum(duration_ps * weight) as path_ps
    from critical_path as p
    semi join wanted as w on w.run = p.run and w.op is not distinct from p.op
    where activity = 'compute'
    group by all
),

hardware as (
    select run, any_value(device_type) as device_type, max(peak_flops_per_s) as peak_flops_per_s
    from devices
    where device <> 'CPU'
    group by run
),

all_steps as (select run, count(*) as device_steps from _breakdowns group by run)

select
    o.run, o.op, op_type, kernel, category, o.layer, o.phase, shapes, dtypes, number_type, source_line, device_type,
    total_ps / device_steps as time_ps,
    coalesce(path_ps, 0) * total_ps / sum(total_ps) over (partition by o.run, o.op, o.layer, o.phase) as path_ps,
    greatest(1 - coalesce(flops * 1e12 / nullif(peak_flops_per_s, 0), 0) / total_ps, 0) as excess_share
from ops as o
join all_steps using (run)
left join hardware using (run)
left join on_path as p on p.run = o.run and (p.op, p.layer, p.phase) is not distinct from (o.op, o.layer, o.phase)
