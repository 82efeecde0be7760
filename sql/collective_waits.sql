-- One row per collective, send or receive on a device, split into waiting for the last rank and the transfer itself.
-- It holds only those that the run has from two or more ranks.
-- A collective ends on all ranks at once, so the rank that spends least time in it came last and waited for nobody.
--   match: The same on every rank's row of one collective, and on a send and its receive.
--   ranks: The number of ranks whose rows were matched.
--   wait_ps: How long this rank waited for the last one that has a profile.
--   transfer_ps: The last rank's time in it. NULL if a rank of the group has no profile, since that may have come later.
--   last_host: The host of the rank that came last.
--   last_device: Its device.
--   bus_bytes_per_s: The size over the transfer's time, scaled to what each link carries in a ring.
--   is_bubble: Whether the wait is for another stage of a pipeline.
with matched as (
    select m.*, coalesce(ranks >= group_size, coalesce(missing_ranks, 0) = 0) as has_all_ranks
    from _matched_collectives as m
    join stored.runs using (run)
    union all by name
    select *, true as has_all_ranks from _matched_sends
)
select
    run, host, device, source, step, collective, name, group_name, group_size, size_bytes, start_ps, duration_ps,
    match, ranks, wait_ps,
    if(has_all_ranks, duration_ps - wait_ps, null) as transfer_ps,
    last_host, last_device,
    size_bytes * 1e12 / nullif(transfer_ps, 0) * ring_factor(collective, coalesce(group_size, ranks)) as bus_bytes_per_s,
    spans_stages as is_bubble
from matched
