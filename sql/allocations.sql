-- One row per allocation, or per op output in formats that record no frees.
select
    run, host, device, source, step, allocator, op, op_type, scope, layer, phase, source_line, slot, shape,
    requested_bytes, allocated_bytes,
    time_ps + coalesce(offset_ps, 0) as time_ps,
    freed_ps + coalesce(offset_ps, 0) as freed_ps,
    held_at_peak, held_at_failure, purpose
from stored.allocations
left join stored.clocks using (run, host, source)
