-- Collectives by kind and group, with their sizes and the bandwidth that they reach.
-- Where the run has several ranks, their time is split into waiting for the last rank and the transfer itself.
-- `bubble` is the part of the waiting that is for other stages of a pipeline.
-- option by = kind [kind|size]: With `size`, one row for each range of sizes, a power of four wide.
-- section: run
-- empty: No collectives. They show in captures of jobs with several devices.
with banded as (
    select
        *,
        if({{ by }} = 'size' and size_bytes > 0, floor(log2(size_bytes) / 2), null) as band
    from (
        select *, false as is_split from collectives
        union all by name
        select *, true as is_split from collective_waits
    )
),

latest as (
    select run, collective, group_name, group_size, band, rank_text(last_host, last_device) as waited_for
    from banded
    where wait_ps > 0 and not is_bubble
    group by run, collective, group_name, group_size, band, waited_for
    -- Where ranks take turns at being last, none is named.
    qualify sum(wait_ps) > 2 / 3 * sum(sum(wait_ps)) over (partition by run, collective, group_name, group_size, band)
),

totals as (
    select
        run, collective, group_name, group_size, band,
        count(*) filter (not is_split) as occurrences,
        sum(duration_ps) filter (not is_split) as time_ps,
        sum(size_bytes) filter (not is_split) as size_bytes,
        avg(size_bytes) filter (not is_split and band is not null)::bigint as each_bytes,
        weighted_avg(bytes_per_s, duration_ps) as bytes_per_s,
        weighted_avg(if(is_split, null, bus_bytes_per_s), duration_ps) as bus_bytes_per_s,
        sum(wait_ps) as wait_ps,
        -- Where a rank has no profile, a part of the transfers would look like all of them.
        if(count(transfer_ps) = count(wait_ps), sum(transfer_ps), null) as transfer_ps,
        nullif(sum(wait_ps) filter (is_bubble), 0) as bubble_ps,
        weighted_avg(bus_bytes_per_s, transfer_ps) as transfer_bus_bytes_per_s
    from banded
    group by run, collective, group_name, group_size, band
)

select
    t.run, t.collective, t.group_name, t.group_size, occurrences, time_ps, size_bytes, bytes_per_s, bus_bytes_per_s,
    each_bytes, wait_ps, transfer_ps, transfer_bus_bytes_per_s, waited_for, bubble_ps
from totals as t
left join latest as l on (l.run, l.collective, l.group_name, l.group_size, l.band) is not distinct from
    (t.run, t.collective, t.group_name, t.group_size, t.band)
order by t.run, sum(time_ps) over (partition by t.run, t.collective, t.group_name, t.group_size) desc,
    t.collective, t.group_name, t.band
