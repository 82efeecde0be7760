-- One row per device that ran out of memory, for its last failed request.
--   occurrences: How many requests failed. A program can catch the error and go on.
--   in_use_bytes: Memory in use when the request failed.
--   message: Whether fragmentation was to blame, and what to do about it.
select
    run, host, device, source, occurrences, place, requested_bytes, in_use_bytes, cached_bytes, largest_free_bytes,
    device_free_bytes, is_fragmented, message, graph_pool_bytes
from stored.memory_failures
