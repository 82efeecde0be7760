-- Each device's mean step, and how long the others wait for it.
select
    s.run, s.host, s.device, s.compute_ps, s.exposed_communication_ps, copy_ps, idle_ps, late_ps, late_fraction,
    is_straggler,
    if(is_straggler, 'It spends ' || time_text(extra_ps) || ' a step more than the others ' || doing || '.', null) as doing
from stragglers as s
left join step_means as m on (m.run, m.host, m.device) is not distinct from (s.run, s.host, s.device)
order by s.run, length(s.host), s.host, length(s.device), s.device
