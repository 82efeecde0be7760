-- One row per allocation or free, with the allocator's running total.
select run, host, device, source, allocator, time_ps, in_use_bytes, reserved_bytes
from stored.memory_usage
