-- One row per way of calling an op in a step, as comparisons read it. Sizes that vary between steps are stars.
select
    run, side, step,
    program is not null as is_instruction,
    coalesce(op, '(unknown)') as op,
    op_type, category, layer, phase, source_line,
    coalesce(shape_pattern, shapes) as shapes,
    dtypes,
    -- Libraries choose a kernel and its grid by size.
    if(shape_pattern is null, grid || block, null) as grid,
    kernel, number_type, is_replayed, recomputed,
    self_time_ps::double as amount,
    occurrences::double as calls,
    coalesce(flops, bytes_accessed) as cost
from stored.op_steps
