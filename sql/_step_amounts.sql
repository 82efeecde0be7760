-- One row per op in a step, with the number under which comparisons know it in every run.
with named as (
    select
        run, side, step,
        -- A program's id changes with every compilation.
        regexp_replace(program, '\(-?\d+\)$', '') as program,
        coalesce(op, '(unknown)') as op,
        op_type, kernel, category, layer, phase, occurrences, self_time_ps, flops
    from stored.op_steps
    where step is not null
)

select *, hash(program, op, op_type, kernel, category, layer, phase) as item
from named
