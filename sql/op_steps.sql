-- One row per op in a step. A kernel belongs to the step that launched it.
select
    run, host, device, source, side, step, program, op, op_type, kernel, category, layer, phase,
    sum(occurrences)::bigint as occurrences,
    sum(self_time_ps)::bigint as self_time_ps,
    sum(flops) as flops,
    source_line
from stored.op_steps
where step is not null
group by all
