-- One row per collective on a device that the run has from two or more ranks of its group.
--   spans_stages: Whether its ranks are at different stages of a pipeline, and so come at different times by design.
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
),
matched as (
    select
        run, host, device, source, step, collective, name, group_name, group_size, size_bytes, start_ps, duration_ps,
        exposed_ps,
        dense_rank() over (
            partition by run order by step, collective, group_name, shared_bytes, group_size, turn, team
        ) as match,
        count(*) over one as ranks,
        duration_ps - min(duration_ps) over one as wait_ps,
        arg_min_null(host, (duration_ps, host, device)) over one as last_host,
        arg_min(device, (duration_ps, host, device)) over one as last_device
    from in_teams
    window one as (partition by run, step, collective, group_name, shared_bytes, group_size, turn, team)
    qualify ranks > 1
),
-- Ranks that send within one group belong to one pipeline.
across_stages as (
    select distinct m.run, match, true as spans_stages
    from matched as m
    join (select run, host, device, unnest(pipelines) as pipeline from _pipeline_stages) as s
        on s.run = m.run and (s.host, s.device) is not distinct from (m.host, m.device)
    group by m.run, match, pipeline
    having count(*) > 1
)
select matched.*, coalesce(spans_stages, false) as spans_stages
from matched
left join across_stages using (run, match)
