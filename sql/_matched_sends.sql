-- One row per send or receive whose other end the run has. The columns are those of `_matched_collectives`.
with ends as (
    select
        *,
        start_ps + duration_ps as end_ps,
        try_cast(regexp_extract(concat(host, device), '\d+') as bigint) as rank_number,
        row_number() over (partition by run order by host, device, source, start_ps, sequence) as id,
        row_number() over (link order by source, start_ps) as turn,
        count(*) over link as turns
    from collectives
    where collective = 'send_recv' and duration_ps is not null
    window link as (partition by run, step, host, device, group_name, direction, peer)
),
-- Between two ranks, messages arrive in the order in which they were sent.
by_order as (
    select s.run, s.id as one_id, r.id as other_id
    from ends as s
    join ends as r on (r.run, r.host, r.peer, r.turn, r.turns) = (s.run, s.peer, s.host, s.turn, s.turns)
        and (r.step, r.group_name) is not distinct from (s.step, s.group_name)
    where s.direction = 'send' and r.direction = 'recv'
),
-- Where no peer is stated, the two ends finish together: within 250 µs, which allows for buffers and for the clocks.
unpaired as (
    select *, end_ps // 250_000_000 as moment
    from ends
    anti join (select run, unnest([one_id, other_id]) as id from by_order) using (run, id)
),
candidates as (
    select
        a.run, a.id as one_id, b.id as other_id,
        -- Stages are neighbours. Without directions, a twin that waits just as long is the least likely partner.
        (
            if(a.direction is null, -abs(a.duration_ps - b.duration_ps), abs(a.rank_number - b.rank_number)),
            abs(a.end_ps - b.end_ps), least(a.id, b.id), greatest(a.id, b.id)
        ) as distance
    from unpaired as a
    join (select * replace (unnest([moment - 1, moment, moment + 1]) as moment) from unpaired) as b
        on (b.run, b.moment) = (a.run, a.moment) and (b.group_name, b.size_bytes) is not distinct from (a.group_name, a.size_bytes)
    where abs(a.end_ps - b.end_ps) <= 250_000_000
        and (a.host, a.device) is distinct from (b.host, b.device)
        and coalesce(a.direction <> b.direction, true)
        and coalesce(a.peer = b.host, true) and coalesce(b.peer = a.host, true)
),
by_time as (
    select run, one_id, other_id
    from candidates
    qualify distance = min(distance) over (partition by run, one_id)
        and distance = min(distance) over (partition by run, other_id) and one_id < other_id
),
pairs as (select run, -one_id as match, unnest([one_id, other_id]) as id from (from by_order union all from by_time))
select
    run, host, device, source, step, collective, name, group_name, group_size, size_bytes, start_ps, duration_ps,
    exposed_ps, match,
    2 as ranks,
    duration_ps - min(duration_ps) over one as wait_ps,
    arg_min_null(host, (duration_ps, host, device)) over one as last_host,
    arg_min(device, (duration_ps, host, device)) over one as last_device,
    run in (select run from _pipeline_stages) as spans_stages
from ends
join pairs using (run, id)
window one as (partition by run, match)
