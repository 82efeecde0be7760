-- One row per collective on a device, split into waiting for the last rank and the transfer itself.
-- It holds only the collectives that the run has from two or more ranks of the group.
-- A collective ends on all ranks at once, so the rank that spends least time in it came last and waited for nobody.
--   match: The same on every rank's row of one collective.
--   ranks: The number of ranks whose rows were matched.
--   wait_ps: How long this rank waited for the last one.
--   transfer_ps: The last rank's time in the collective. It includes any wait for ranks that have no profile.
--   last_host: The host of the rank that came last.
--   last_device: Its device.
--   bus_bytes_per_s: The size over the transfer's time, scaled to what each link carries in a ring.
with timed as (
    select
        *,
        -- Sizes tell apart the collectives that two threads start at once. Each rank's all-to-all has its own.
        if(collective in ('all_to_all', 'other'), null, size_bytes) as shared_bytes,
        count(*) over own as own_count,
        min(start_ps) over own as own_start_ps
    from collectives
    where collective not in ('send_recv', 'permute') and duration_ps is not null
    window own as (partition by run, step, collective, group_name, shared_bytes, host, device)
),

recorded_by_all as (
    -- Where ranks began to record at different moments, the clock decides which collectives all of them saw.
    from timed
    window series as (partition by run, step, collective, group_name, shared_bytes)
    qualify min(own_count) over series = max(own_count) over series
        or start_ps + duration_ps >= max(own_start_ps) over series
),

in_turn as (
    select
        *,
        row_number() over (
            partition by run, step, collective, group_name, shared_bytes, host, device order by source, start_ps
        ) as turn
    from recorded_by_all
),

in_teams as (
    -- Several groups can run one collective under one name, as the rows of a mesh do. A group's ranks end together.
    select
        *,
        coalesce((row_number() over (one order by start_ps + duration_ps, host, device) - 1) // group_size, 0) as team
    from in_turn
    window one as (partition by run, step, collective, group_name, shared_bytes, group_size, turn)
)

select
    run, host, device, source, step, collective, name, group_name, group_size, size_bytes, start_ps, duration_ps,
    dense_rank() over (
        partition by run order by step, collective, group_name, shared_bytes, group_size, turn, team
    ) as match,
    count(*) over one as ranks,
    duration_ps - min(duration_ps) over one as wait_ps,
    min(duration_ps) over one as transfer_ps,
    arg_min_null(host, (duration_ps, host, device)) over one as last_host,
    arg_min(device, (duration_ps, host, device)) over one as last_device,
    size_bytes * 1e12 / nullif(transfer_ps, 0) * ring_factor(collective, coalesce(group_size, ranks)) as bus_bytes_per_s
from in_teams
window one as (partition by run, step, collective, group_name, shared_bytes, group_size, turn, team)
qualify ranks > 1
