-- One row per row of `op_costs`, with the numerators and denominators of utilization. They can be summed over any
-- group of ops. Its flops utilization is `sum(flops_ideal) / sum(flops_weight)`, and its bandwidth utilization
-- `sum(bandwidth_ideal) / sum(weight)`.
--   main_memory_bytes: Traffic to main memory, or all traffic where memories are not told apart.
--   weight: Self time in picoseconds; the share of all time in an op_profile that has no times.
--   flops_weight: The weight, scaled to the default clock where DVFS is recorded.
--   flops_ideal: The time that the op would take at the device's peak flops, in the unit of `weight`.
--   bandwidth_ideal: The time that the op would take at the device's peak bandwidth, in the unit of `weight`.
with run_peaks as (
    -- For ops that are totals over all cores.
    select run, max(peak_flops_per_s) as run_flops, max(peak_bytes_per_s) as run_bytes
    from devices
    group by run
),

with_peaks as (
    select
        c.*,
        if(side = 'device' or c.device = 'CPU', coalesce(d.peak_flops_per_s, if(side = 'device', run_flops, null)), null)
            as peak_flops_per_s,
        if(side = 'device' or c.device = 'CPU', coalesce(d.peak_bytes_per_s, if(side = 'device', run_bytes, null)), null)
            as peak_bytes_per_s
    from op_costs as c
    left join devices as d on d.run = c.run and d.host is not distinct from c.host and d.device = c.device
    left join run_peaks on run_peaks.run = c.run
)

select
    run, host, device, side, program, op, op_type, kernel, category, duplicate_group, scope, layer, phase, source_line,
    occurrences, total_time_ps, self_time_ps, normalized_time_ps, flops, normalized_flops, bytes_accessed, hbm_bytes,
    requested_bytes, defined_count, time_share, flops_share, bandwidth_share,
    layer_name, main_side, for_ops, for_layers, peak_flops_per_s, peak_bytes_per_s,
    coalesce(hbm_bytes, bytes_accessed) as main_memory_bytes,
    coalesce(self_time_ps, time_share) as weight,
    coalesce(normalized_time_ps, weight) as flops_weight,
    coalesce(
        coalesce(normalized_flops, flops) * 1e12 / nullif(peak_flops_per_s, 0),
        flops_share * weight / nullif(time_share, 0)
    ) as flops_ideal,
    coalesce(
        main_memory_bytes * 1e12 / nullif(peak_bytes_per_s, 0), bandwidth_share * weight / nullif(time_share, 0)
    ) as bandwidth_ideal
from with_peaks
