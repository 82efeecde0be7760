-- One row per run with a straggler that is worth a finding: how long the others stand still for it, and why.
with by_step as (
    select run, host, device, step, sum(wait_ps) as waits_ps, sum(caused_ps) as caused_ps
    from (
        select *, if(wait_ps = 0, max(wait_ps) over (partition by run, match), 0) as caused_ps
        from _matched_collectives
        where not spans_stages
    )
    group by all
),

habits as (
    select run, host, device, avg((caused_ps > waits_ps)::int) as late_share, count(step) as steps from by_step group by all
),

others as (
    select
        run, host, device, duration_ps,
        median(exposed_communication_ps) over peers - exposed_communication_ps as standstill_ps
    from step_means
    window peers as (partition by run rows between unbounded preceding and unbounded following exclude current row)
)

select
    e.*, late_ps,
    -- A wait that compute hides costs nothing.
    least(late_ps, standstill_ps) as saving_ps
from others as o
join stragglers as s on s.run = o.run and (s.host, s.device) is not distinct from (o.host, o.device)
join _rank_extras as e on e.run = o.run and (e.host, e.device) is not distinct from (o.host, o.device)
left join habits as h on h.run = o.run and (h.host, h.device) is not distinct from (o.host, o.device)
-- On a busy machine some rank is always a little late, but seldom the same one in every step.
where is_straggler and (saving_ps >= 0.12 * duration_ps or (late_share >= 0.9 and h.steps >= 3))
qualify row_number() over (partition by o.run order by saving_ps desc, o.host, o.device) = 1
