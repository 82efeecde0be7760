-- One row per stage of a pipeline, with the time in a step for which it only waits for other stages.
with sends as (
    -- One end of a message waits for nobody, so the quickest of a size stands for the transfer of an unmatched one.
    select
        *,
        duration_ps - min(duration_ps) over (partition by run, size_bytes) as likely_wait_ps
    from collectives
    where collective = 'send_recv'
),
waits as (
    select s.run, s.host, s.device, s.source, s.step, least(s.exposed_ps, coalesce(m.wait_ps, likely_wait_ps)) as wait_ps
    from sends as s
    left join _matched_sends as m on m.run = s.run and (m.host, m.device, m.source, m.start_ps, m.duration_ps)
        is not distinct from (s.host, s.device, s.source, s.start_ps, s.duration_ps)
    union all
    select run, host, device, source, step, least(exposed_ps, wait_ps) from _matched_collectives where spans_stages
),
by_device as (
    select t.run, t.host, t.device, sum(wait_ps * weight) as share_ps
    from waits as t
    join _step_weights as w on w.run = t.run and (w.host, w.device, w.source, w.step) is not distinct from
        (t.host, t.device, t.source, t.step)
    group by all
)
select
    m.run, m.host, m.device, m.compute_ps,
    -- The weights are for a mean over all devices.
    least(coalesce(share_ps, 0) * devices, m.exposed_communication_ps) as bubble_ps,
    m.exposed_communication_ps - bubble_ps as other_communication_ps
from step_means as m
semi join _pipeline_stages as s on s.run = m.run and (s.host, s.device) is not distinct from (m.host, m.device)
join _run_means as r on r.run = m.run
left join by_device as d on d.run = m.run and (d.host, d.device) is not distinct from (m.host, m.device)
