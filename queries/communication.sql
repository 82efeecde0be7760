-- Each device's communication, split into what compute hides and what it does not.
-- section: run
-- empty: No communication on an accelerator. It shows in captures of jobs with several devices.
select
    run, host, device, compute_ps, communication_ps,
    communication_ps - exposed_communication_ps as overlapped_ps,
    exposed_communication_ps as exposed_ps,
    overlapped_ps / nullif(communication_ps, 0) as overlapped_fraction,
    exposed_ps / nullif(span_ps, 0) as exposed_span_fraction,
    idle_ps
from utilization
qualify max(communication_ps) over (partition by run) > 0
order by run, length(host), host, length(device), device
