-- One row per run, with its headline figures.
--   devices: The number of accelerators that did work.
--   step_time_ps: As in `runs`.
--   op_time_ps: The self time of all ops on the run's side, over all devices and steps.
--   input_fraction: The part of the steps spent waiting for input.
--   busy_fraction: The part of the accelerators' span in which an op ran.
--   exposed_communication_fraction: The part of that span in communication with no compute beside it.
--   flops_utilization: The mean over accelerators, weighted by span.
--   bandwidth_utilization: The mean over accelerators, weighted by span.
--   peak_bytes: The highest peak of an accelerator's allocator, else of the host's.
--   requested_bytes: All memory asked for.
--   flops_known_fraction: The part of the accelerators' op time whose flops are known.
with ops as (
    select run, sum(self_time_ps) filter (side = main_side) as op_time_ps, sum(requested_bytes) as requested_bytes
    from op_costs
    where for_ops
    group by run
),

accelerators as (
    select
        run,
        count(*) as devices,
        sum(busy_ps) / nullif(sum(span_ps), 0) as busy_fraction,
        sum(exposed_communication_ps) / nullif(sum(span_ps), 0) as exposed_communication_fraction,
        weighted_avg(flops_utilization, coalesce(span_ps, 1)) as flops_utilization,
        weighted_avg(bandwidth_utilization, coalesce(span_ps, 1)) as bandwidth_utilization,
        sum(flops_known_fraction * coalesce(busy_ps, 1)) / nullif(sum(coalesce(busy_ps, 1)), 0) as flops_known_fraction
    from utilization
    group by run
)

select
    run, device_type, devices, step_time_ps,
    op_time_ps::bigint as op_time_ps,
    input_fraction, busy_fraction, exposed_communication_fraction, flops_utilization, bandwidth_utilization,
    peak_bytes,
    requested_bytes::bigint as requested_bytes,
    flops_known_fraction
from runs
left join ops using (run)
left join input_waits using (run)
left join accelerators using (run)
left join _run_peaks using (run)
