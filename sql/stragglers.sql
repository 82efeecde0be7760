-- One row per device in a run that has several, with how long the others wait for it. In a run without
-- accelerators, each rank's CPU is a device.
-- A collective ends on all ranks at once, so the rank that spends least time in it came last.
-- Without collectives that match, the devices' compute time is compared.
--   evidence: `collectives` or `compute time`.
--   late_ps: How much later than the median device it joins the collectives, or how much longer it computes.
--   late_fraction: `late_ps` as a part of the mean span.
--   is_straggler: Whether it is at least 5% of the span late, and four fifths as late as the latest device.
--   doing: What it spends more time on than the others do, and where.
--   extra_ps: How much more, per step.
with matched as (
    select
        run, host, device,
        -- With two ranks the median would halve the gap.
        if(ranks = 2, max(duration_ps) over one, median(duration_ps) over one) - duration_ps as late_ps
    from collective_waits
    window one as (partition by run, match)
),

by_collectives as (select run, host, device, sum(late_ps) as late_ps from matched group by all),

host_spans as (select run, host, sum(duration_ps) as span_ps from stored.steps where side = 'host' group by all),

cpus as (
    select
        c.run, c.host, c.device,
        sum(duration_ps)::bigint as communication_ps,
        coalesce(any_value(s.span_ps), max(start_ps + duration_ps) - min(start_ps)) as span_ps
    from stored.collectives as c
    join stored.runs as r on r.run = c.run and r.side = 'host'
    left join host_spans as s on s.run = c.run and s.host is not distinct from c.host
    where duration_ps is not null
    group by all
),

members as (
    select run, host, device, span_ps, compute_ps, communication_ps, exposed_communication_ps from utilization
    union all by name
    select * from cpus
),

waited_for as (
    -- A collective in the host's threads holds up all of that host's devices.
    select m.*, sum(c.late_ps) as late_ps
    from members as m
    left join by_collectives as c
        on c.run = m.run and c.host is not distinct from m.host and c.device in (m.device, 'CPU')
    group by all
),

judged as (
    select
        run, host, device, compute_ps, communication_ps, exposed_communication_ps,
        if(count(late_ps) over run > 0, 'collectives', 'compute time') as evidence,
        if(evidence = 'collectives', late_ps, compute_ps) as measure_ps,
        avg(span_ps) over run as mean_span_ps
    from waited_for
    window run as (partition by run)
    qualify count(*) over run > 1
),

compared as (
    select
        *,
        (measure_ps - if(count(*) over run = 2, min(measure_ps) over run, median(measure_ps) over run))::bigint
            as late_ps
    from judged
    window run as (partition by run)
)

select
    c.run, c.host, c.device, compute_ps, communication_ps, exposed_communication_ps, evidence, late_ps,
    late_ps / nullif(mean_span_ps, 0) as late_fraction,
    coalesce(late_fraction >= 0.05 and late_ps >= 0.8 * max(late_ps) over (partition by c.run), false) as is_straggler,
    doing, extra_ps::bigint as extra_ps
from compared as c
left join _rank_extras as e on e.run = c.run and (e.host, e.device) is not distinct from (c.host, c.device)
