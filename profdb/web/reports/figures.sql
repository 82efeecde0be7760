-- Each run's headline figures.
select
    run, s.step_time_ps, samples_per_s, tokens_per_s, model_flops_utilization, op_time_ps, busy_fraction,
    flops_utilization, flops_known_fraction, bandwidth_utilization, peak_bytes, requested_bytes, devices
from run_summaries as s
left join throughput using (run)
order by run
