-- One row per op type, input shapes and types, layer and phase, on a device and side. Every measure is a total.
--   shapes: The shapes of the op's inputs, such as `[256,192] [192,768]`. NULL where they were not recorded.
--   time_ps: The op's self time; on a device, that of its kernels.
--   bytes_accessed: As the profile states them; else each input read once and each output written once.
select
    run, host, device, side, op_type,
    arg_max(category, time_ps) as category,
    shapes, dtypes, layer, phase, recomputed,
    sum(calls)::bigint as calls,
    sum(time_ps)::bigint as time_ps,
    sum(flops) as flops,
    sum(normalized_flops) as normalized_flops,
    sum(bytes_accessed) as bytes_accessed,
    sum(hbm_bytes) as hbm_bytes,
    arg_max(number_type, time_ps) as number_type
from stored.op_shapes
group by run, host, device, side, op_type, shapes, dtypes, layer, phase, recomputed
