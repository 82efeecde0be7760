-- One row per TensorFlow op of a `TfOpStats`, whose device time `op_metrics` holds as HLO instructions.
select
    run, host, device, side, op, op_type, category, scope, layer, phase, occurrences, total_time_ps,
    self_time_ps, flops, bytes_accessed
from stored.framework_ops
