-- One row per device in a run that has several, with how long the others wait for it. Times are per step, as in
-- `step_means`. In a run without accelerators, each rank's CPU is a device.
-- A collective ends on all ranks at once, so the rank that spends least time in it came last.
-- Without collectives that match, the devices' compute time is compared. The stages of a pipeline are no
-- stragglers to each other.
--   evidence: `collectives` or `compute time`.
--   late_ps: How much later than the median device it joins the collectives, or how much longer it computes.
--   late_fraction: `late_ps` as a part of the step.
--   is_straggler: Whether it is at least 5% of the step late, and four fifths as late as the latest device.
--   doing: What it spends more time on than the others do, and where.
--   extra_ps: How much more.
with matched as (
    select
        run, host, device, step,
        -- With two ranks the median would halve the gap.
        if(ranks = 2, max(duration_ps) over one, median(duration_ps) over one) - duration_ps as late_ps
    from _matched_collectives
    where not spans_stages
    window one as (partition by run, match)
),
by_collectives as (
    select m.run, host, device, sum(late_ps / counted_steps) as late_ps
    from matched as m
    join _counted_steps as c on c.run = m.run and (c.step = m.step or c.step is null)
    group by all
),
communicating as (
    select t.run, host, device, sum(duration_ps / counted_steps) as communication_ps
    from stored.collectives as t
    join _counted_steps as c on c.run = t.run and (c.step = t.step or c.step is null)
    where duration_ps is not null
    group by all
),
-- These stand in where a profile has no timeline.
totals as (
    select run, host, device, columns('^(span|compute|communication|exposed_communication)_ps$') / coalesce(steps, 1)
    from utilization
    join stored.runs using (run)
),
members as (
    select
        run, host, device,
        coalesce(m.duration_ps, t.span_ps, r.step_time_ps) as span_ps,
        coalesce(m.compute_ps, t.compute_ps)::bigint as compute_ps,
        coalesce(c.communication_ps, t.communication_ps)::bigint as communication_ps,
        coalesce(m.exposed_communication_ps, t.exposed_communication_ps)::bigint as exposed_communication_ps
    from (select * replace (coalesce(host, '') as host) from totals) as t
    full join (select * replace (coalesce(host, '') as host) from communicating) as c using (run, host, device)
    left join (select * replace (coalesce(host, '') as host) from step_means) as m using (run, host, device)
    join stored.runs as r using (run)
    where t.device is not null or r.side = 'host'
),
waited_for as (
    -- A collective in the host's threads holds up all of that host's devices.
    select m.* replace (nullif(m.host, '') as host), sum(c.late_ps) as late_ps
    from members as m
    left join by_collectives as c on c.run = m.run and coalesce(c.host, '') = m.host and c.device in (m.device, 'CPU')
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
    coalesce(late_fraction >= 0.05 and late_ps >= 0.8 * max(late_ps) over (partition by c.run), false)
        and (evidence = 'collectives' or c.run not in (select run from _pipeline_stages)) as is_straggler,
    doing, extra_ps::bigint as extra_ps
from compared as c
left join _rank_extras as e on e.run = c.run and (e.host, e.device) is not distinct from (c.host, c.device)
