-- One row per accelerator that did work. An op_profile is one device that stands for all its cores.
-- The span leaves out pauses in which lost kernels may have run. The two utilizations also leave out the time of
-- kernels that were launched before the capture.
--   idle_ps: The span less the busy time.
--   flops_utilization: Flops against the peak, over the whole span, scaled by DVFS where recorded. NULL if over the peak.
--   bandwidth_utilization: Main-memory traffic against the peak, over the whole span. NULL if over the peak.
--   flops_known_fraction: The part of its ops' time whose flops are known. The rest counts as doing none.
with spans as (
    select
        run, host, device,
        sum(span_ps)::bigint as span_ps,
        sum(busy_ps)::bigint as busy_ps,
        sum(compute_ps)::bigint as compute_ps,
        sum(communication_ps)::bigint as communication_ps,
        sum(exposed_communication_ps)::bigint as exposed_communication_ps,
        coalesce(sum(left_over_ps), 0) as left_over_ps,
        sum(span_ps - coalesce(left_over_span_ps, 0)) as own_span_ps
    from stored.device_time
    -- Older stores list SparseCores as devices.
    where device not like '% SparseCore%'
    group by all
),

work as (
    select
        run, host, device,
        sum(flops_ideal) as flops_ideal,
        sum(bandwidth_ideal) as bandwidth_ideal,
        sum(flops_weight) / nullif(sum(weight), 0) as clock_scale,
        sum(weight) filter (coalesce(flops, normalized_flops, flops_share) is not null) as known_weight,
        sum(weight) as all_weight,
        -- Shares are of all time already.
        if(count(self_time_ps) = 0, 1, null) as whole_share
    from op_rates
    where side = 'device' and for_ops
    group by all
)

select
    s.run, s.host, s.device, span_ps, busy_ps,
    span_ps - busy_ps as idle_ps,
    compute_ps, communication_ps, exposed_communication_ps,
    possible_share(flops_ideal / nullif(coalesce(own_span_ps, whole_share) * clock_scale, 0)) as flops_utilization,
    possible_share(bandwidth_ideal / nullif(coalesce(own_span_ps, whole_share), 0)) as bandwidth_utilization,
    known_weight / nullif(all_weight - left_over_ps, 0) as flops_known_fraction
from spans as s
left join work as w on w.run = s.run and w.host is not distinct from s.host and w.device = s.device
