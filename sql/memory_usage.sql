-- One row per allocation or free, with the allocator's running total.
select
    run, host, device, source, allocator,
    time_ps + coalesce(offset_ps, 0) as time_ps,
    in_use_bytes, reserved_bytes
from stored.memory_usage
left join stored.clocks using (run, host, source)
