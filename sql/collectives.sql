-- One row per collective on a device, or on the `CPU` where the host's own threads move the data.
--   duration_ps: From start to end; NULL where the trace shows only the host's enqueue.
--   size_bytes: The larger of its input and output.
--   bytes_per_s: Its size over its duration, which includes the wait for other ranks.
--   bus_bytes_per_s: The same, scaled to what each link carries in a ring, as NCCL's tests report it.
select
    run, host, device, source, step, collective, name, group_name, group_size, sequence, size_bytes,
    start_ps + coalesce(offset_ps, 0) as start_ps,
    duration_ps,
    size_bytes * 1e12 / nullif(duration_ps, 0) as bytes_per_s,
    bytes_per_s * ring_factor(collective, group_size) as bus_bytes_per_s,
    exposed_ps, direction, peer
from stored.collectives
left join stored.clocks using (run, host, source)
