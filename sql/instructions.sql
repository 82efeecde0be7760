-- One row per HLO instruction that a profile describes, those inside fusions included.
--   flops: As the profile gives them. A fusion's count includes its parts', so do not add them up.
select distinct
    run, host, device, program, op, op_type, category, fused_into, scope, source_line, expression, layout,
    padding_fraction, batch_size, flops
from stored.instructions
