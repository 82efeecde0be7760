-- One row per step of an inference server or of `generate()`. Times are the device's, as means over the devices.
--   duration_ps: For a server, from the start of the work that the step's marker launches to its end.
--   between_ps: From there to the next step's start: sampling, scheduling, or a wait for requests.
select
    s.run, s.step, kind, requests, tokens, prefill_tokens,
    avg(b.duration_ps)::bigint as duration_ps,
    avg(b.duration_ps - idle_ps)::bigint as busy_ps,
    avg(period_ps - b.duration_ps)::bigint as between_ps
from stored.steps as s
join _breakdowns as b on b.run = s.run and (b.host, b.device, b.source, b.side, b.step) is not distinct from
    (s.host, s.device, s.source, s.side, s.step)
where kind not in ('train', 'forward') and not is_warm_up
group by s.run, s.step, kind, requests, tokens, prefill_tokens
