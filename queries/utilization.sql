-- How busy each accelerator was, and how close it came to its peaks.
-- section: run
-- empty: No accelerator did work. Capture with the device tracer on (`ProfilerActivity.CUDA` in PyTorch).
select
    run, host, device, span_ps,
    busy_ps / nullif(span_ps, 0) as busy_fraction,
    idle_ps, compute_ps, communication_ps, exposed_communication_ps, flops_utilization, bandwidth_utilization,
    flops_known_fraction
from utilization
order by run, length(host), host, length(device), device
